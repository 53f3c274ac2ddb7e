"""`bayestrack follow`."""

import math
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bayestrack.cli._common import (
    Box,
    OverwriteOption,
    SeedOption,
    announce_compiling,
    parse_box,
    parse_numbers,
    tell,
    unused_path,
)

if TYPE_CHECKING:
    from bayestrack.devices import Camera, CameraFrame

Option = typer.Option


def command(
    camera: Annotated[str, Option(metavar="URL", help="Such as v4l2:/dev/video0 or rtsp://...")],
    ptu: Annotated[str, Option(metavar="URL", help="Such as flir:/dev/ttyUSB0.")],
    gyro: Annotated[str | None, Option(metavar="URL", help="Such as xsens:/dev/ttyUSB1.")] = None,
    box: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="The target, in pixels. Default: drag a box.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "--log", "-o", help="The log. Default: follow.csv, follow-2.csv..."),
    ] = None,
    video: Annotated[Path | None, Option(help="Record the frames, with the box drawn.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the log in this PNG file.")] = None,
    duration: Annotated[float | None, Option(help="Seconds. Default: until Ctrl-C.")] = None,
    fov: Annotated[float, Option(min=0.1, max=170, help="The horizontal view, in degrees.")] = 42,
    aim: Annotated[
        str, Option(metavar="RIGHT,UP", help="Where to hold the target: degrees off the axis.")
    ] = "0,0",
    latency: Annotated[
        float, Option(min=0, max=2, help="Seconds from taking a frame to its time stamp.")
    ] = 0,
    gains: Annotated[
        str | None, Option(metavar="KP,KI,KD", help="Fixed gains. Default: they adapt.")
    ] = None,
    max_speed: Annotated[float, Option(min=0.01, help="A cap on commands, in deg/s.")] = 720,
    timeout: Annotated[
        float, Option(min=0.1, max=3600, help="Give up after this many seconds with no frame.")
    ] = 5,
    method: Annotated[Literal["default", "color"], Option(help="color: the paper's.")] = "default",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Keep a target centred with a camera on a pan-tilt unit."""
    first_box = None if box is None else parse_box(box)
    right, up = parse_numbers("--aim", aim, "RIGHT,UP")
    if max(abs(right), abs(up)) >= fov / 2:
        raise ValueError(f"--aim must be inside the view, under {fov / 2:g} degrees off the axis")
    kp, ki, kd = parse_numbers("--gains", gains or "0,0,0", "KP,KI,KD")

    from bayestrack import _signals, devices, io
    from bayestrack.cli._follow_outputs import record_steps
    from bayestrack.follow import Follower
    from bayestrack.tracking import METHODS

    log = output or unused_path("follow", ".csv")
    played = camera.removeprefix("file:").partition("?")[0]
    io.check_outputs([log, video, plot], overwrite=overwrite, inputs=[played])
    announce_compiling()
    # The devices close before the outputs, and the unit first of all.
    with (
        _signals.guard(),
        record_steps(log, video, plot, overwrite) as record,
        ExitStack() as stack,
    ):
        source = stack.enter_context(devices.open_camera(camera))
        sensor = stack.enter_context(devices.open_gyro(gyro)) if gyro else None
        follower = Follower(
            source,
            stack.enter_context(devices.open_ptu(ptu)),
            sensor,
            field_of_view=math.radians(fov),
            aim=(math.radians(right), math.radians(up)),
            tracker=METHODS[method],
            gains=(kp, ki, kd) if gains else None,
            latency=latency,
            max_speed=math.radians(max_speed),
            timeout=timeout,
            keep_log=False,
            rng=seed,
        )
        first_frame = None
        if first_box is None:
            first_frame, first_box = _ask_for_box(source, timeout)
            tell("--box " + ",".join(f"{value:.0f}" for value in first_box))
        follower.run(first_box, duration=duration, on_frame=record, first_frame=first_frame)


def _ask_for_box(camera: "Camera", timeout: float) -> tuple["CameraFrame", Box]:
    from bayestrack._types import Image
    from bayestrack.plot import select_box

    frame = camera.read(timeout)

    def refresh() -> Image:
        nonlocal frame
        with suppress(TimeoutError, EOFError):
            frame = camera.read(0.05)
        return frame.image

    box = select_box(frame.image, refresh=refresh)
    return frame, box
