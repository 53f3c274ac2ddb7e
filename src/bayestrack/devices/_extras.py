"""Optional dependencies."""

import importlib
from typing import Any


def import_extra(module: str, package: str, extra: str = "devices") -> Any:
    """Import a module, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this device needs {package}: pip install "bayestrack[{extra}]"'
        ) from error
