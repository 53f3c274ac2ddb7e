"""Options and messages that the commands share."""

import sys
from collections.abc import Generator, Iterable
from functools import cache
from typing import Annotated, TypeVar

import typer

Item = TypeVar("Item")

SeedOption = Annotated[int, typer.Option(min=0, help="One seed gives one result.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing outputs.")]


def tell(message: str) -> None:
    """Say something that is not the command's result."""
    print(message, file=sys.stderr, flush=True)


def parse_box(text: str) -> tuple[float, float, float, float]:
    try:
        x, y, width, height = map(float, text.replace(",", " ").split())
    except ValueError:
        raise ValueError(f"--box takes four numbers, X,Y,WIDTH,HEIGHT, not {text!r}") from None
    return x, y, width, height


def progress(
    items: Iterable[Item], label: str, total: int | None = None
) -> Generator[Item, None, None]:
    """Yield the items, with a progress bar if stderr is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        yield from bar.track(items, total=total, description=label)


@cache
def announce_compiling() -> None:
    """From now on, explain the wait if a kernel is not in Numba's cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                tell("Compiling for this machine; later runs skip this.")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Announcer())
