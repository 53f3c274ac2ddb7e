"""`bayestrack devices`"""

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
    from bayestrack.cli._device_checks import report
    from bayestrack.devices import roles_of

    roles = roles_of(url)
    if move and "pan-tilt unit" not in roles:
        raise ValueError(f"--move is for pan-tilt units, and this is a {roles[0]}")
    failures: dict[str, Exception] = {}
    # A MAVLink vehicle may be a gimbal, a gyro or both.
    for role in ["pan-tilt unit"] if move else roles:
        try:
            for line in report(role, url, move, seconds):
                print(line, flush=True)
        except (OSError, ValueError) as error:
            if move or len(roles) == 1:
                raise
            failures[role] = error
    for role, failure in failures.items():
        tell(f"not usable as a {role}: {failure}")
    if len(failures) == len(roles):
        raise typer.Exit(1)
