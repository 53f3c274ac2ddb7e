"""The `bayestrack` command.

Each public module here is one command, and holds it as `command`: a function or a `typer.Typer`.
They import the library inside their functions, so that `--help` is quick.
"""

import atexit
import gc
import importlib
import pkgutil
import sys

import typer

__all__ = ["main"]


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What the user can mend is one line on stderr, with no traceback."""
    atexit.register(gc.freeze)  # the last collection, over all of Numba, would take 0.2 s
    try:
        _build_app()(arguments, prog_name="bayestrack")
    except (ValueError, TypeError, OSError, ImportError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)


def _build_app() -> typer.Typer:
    app = typer.Typer(
        help="Bayesian tracking and estimation.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_global_options)
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            command = importlib.import_module(f"{__name__}.{module.name}").command
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=module.name)
            else:
                app.command(module.name)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from bayestrack import __version__

        print(f"bayestrack {__version__}")
        raise typer.Exit


def _global_options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass
