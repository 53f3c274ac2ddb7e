"""`bayestrack demo`."""

import importlib
import pkgutil
from pathlib import Path
from typing import Annotated

import typer

from bayestrack.cli import _demos
from bayestrack.cli._common import SeedOption, announce_compiling, unused_path

NAMES = [module.name for module in pkgutil.iter_modules(_demos.__path__)]


def command(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(NAMES)}.")] = "track",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A new or empty folder. Default: bayestrack-demo-NAME."
        ),
    ] = None,
    seed: SeedOption = 0,
) -> None:
    """Run one part of the library on generated data, with no download."""
    if name not in NAMES:
        raise ValueError(f"there is no demo called {name!r}: choose one of {', '.join(NAMES)}")
    folder = output or unused_path(f"bayestrack-demo-{name}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} is not an empty folder: give a new one")
    folder.mkdir(parents=True, exist_ok=True)
    announce_compiling()
    importlib.import_module(f"{_demos.__name__}.{name}").run(folder, seed)
    for path in sorted(folder.iterdir()):
        print(f"Wrote {path.resolve()}")
