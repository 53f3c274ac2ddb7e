"""`bayestrack devices`"""

from collections.abc import Iterator
from typing import Annotated

import typer

from bayestrack.cli._common import tell

command = typer.Typer(help="Try out pan-tilt units, gyros and cameras.", no_args_is_help=True)


@command.command()
def check(
    url: Annotated[
        str,
        typer.Argument(
            help="SCHEME:ADDRESS?SETTING=VALUE. Pan-tilt units: flir, visca, pelco-d, mavlink. "
            "Gyros: xsens, mpu6050, iio, mavlink. Cameras: v4l2, rtsp, iidc, genicam, file."
        ),
    ],
    move: Annotated[
        bool,
        typer.Option("--move", help="Turn each axis 4 degrees and back, and report the direction."),
    ] = False,
    seconds: Annotated[
        float, typer.Option(min=0, max=3600, help="How long to read a gyro or a camera.")
    ] = 2.0,
) -> None:
    """Open a device, read it and say what it reports. Nothing moves without --move."""
    from bayestrack.devices._open import NOUNS, roles_of

    roles = roles_of(url)
    if move and "ptu" not in roles:
        raise ValueError(f"--move is for pan-tilt units, and this is a {NOUNS[roles[0]]}")
    failures: dict[str, Exception] = {}
    for role in ["ptu"] if move else roles:  # a MAVLink vehicle may be a gimbal, a gyro or both
        try:
            for line in _report(role, url, move, seconds):
                print(line, flush=True)
        except (OSError, ValueError) as error:
            if move or len(roles) == 1:
                raise
            failures[role] = error
    for role, failure in failures.items():
        tell(f"not usable as a {NOUNS[role]}: {failure}")
    if len(failures) == len(roles):
        raise typer.Exit(1)


def _report(role: str, url: str, move: bool, seconds: float) -> Iterator[str]:
    from bayestrack import devices
    from bayestrack.devices import _check

    if role == "ptu":
        with devices.open_ptu(url) as ptu:
            yield from _check.describe_ptu(ptu)
            if move:
                yield from _check.nudge(ptu)
    elif role == "gyro":
        with devices.open_gyro(url) as gyro:
            yield from _check.describe_gyro(gyro, seconds)
    else:
        with devices.open_camera(url) as camera:
            yield from _check.describe_camera(camera, seconds)
