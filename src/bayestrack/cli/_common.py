"""Options and messages that the commands share."""

import itertools
import math
import sys
from collections.abc import Generator, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Item = TypeVar("Item")
Box = tuple[float, float, float, float]

SeedOption = Annotated[int, typer.Option(min=0, help="One seed gives one result.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing outputs.")]


def tell(message: str) -> None:
    """Say something that is not the command's result."""
    print(message, file=sys.stderr, flush=True)


def parse_numbers(option: str, text: str, names: str) -> list[float]:
    """One number for each of the `names`, such as "X,Y"."""
    with suppress(ValueError):
        values = [float(word) for word in text.replace(",", " ").split()]
        if len(values) == names.count(",") + 1 and math.isfinite(sum(values)):
            return values
    count = ("two", "three", "four")[names.count(",") - 1]
    raise ValueError(f"{option} takes {count} numbers, {names}, not {text!r}")


def parse_box(text: str) -> Box:
    x, y, width, height = parse_numbers("--box", text, "X,Y,WIDTH,HEIGHT")
    return x, y, width, height


def unused_path(stem: str, suffix: str = "") -> Path:
    """The first of stem, stem-2, stem-3... that does not exist."""
    paths = (Path(f"{stem}-{n}{suffix}" if n > 1 else stem + suffix) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


def check_plot(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--plot takes a .png, .pdf or .svg file, not {path}")


def save_plot(figure: "Figure", path: Path, overwrite: bool = False) -> None:
    import matplotlib.pyplot as plt

    from bayestrack.io import whole_file

    with whole_file(path, overwrite=overwrite) as draft:
        figure.savefig(draft, dpi=120)
    plt.close(figure)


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
