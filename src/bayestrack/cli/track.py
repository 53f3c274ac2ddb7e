"""`bayestrack track`."""

import gc
from pathlib import Path
from typing import Annotated, Literal

import typer

from bayestrack.cli._common import OverwriteOption, SeedOption, announce_compiling, parse_box


def command(
    source: Annotated[
        Path, typer.Argument(metavar="VIDEO_OR_FOLDER", help="A video, or a folder of images.")
    ],
    box: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,W,H",
            help="The target in the first frame, in pixels from the top left. Repeat it for "
            "several targets. Without it or --truth, drag a box on the picture.",
        ),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV.")] = Path("track.csv"),
    truth: Annotated[
        Path | None,
        typer.Option(help="An OTB, UAV123 or VOT annotation: gives the first box, and a score."),
    ] = None,
    video: Annotated[
        Path | None, typer.Option(help="An MP4 with the box, the particles and the confidence.")
    ] = None,
    method: Annotated[
        Literal["default", "color"], typer.Option(help="'color' is Woelk et al.'s tracker.")
    ] = "default",
    smooth: Annotated[
        bool, typer.Option("--smooth", help="Smooth the CSV's boxes, and bridge the gaps.")
    ] = False,
    fps: Annotated[
        float | None,
        typer.Option(help="Frames a second. Default: the file's timestamps, or 30 for a folder."),
    ] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Follow a target through a video, and write its box in every frame."""
    boxes = [parse_box(text) for text in box or []]
    gc.set_threshold(50_000)  # loading Numba makes many objects and no garbage
    from bayestrack.cli._track_job import TrackJob

    announce_compiling()
    TrackJob(source, output, video, truth, fps, overwrite).run(boxes, method, smooth, seed)
