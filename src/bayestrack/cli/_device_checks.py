"""Try a device out and describe what it does, line by line."""

import math
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from bayestrack import devices
from bayestrack.devices import (
    Camera,
    CameraFrame,
    DeviceError,
    Gyro,
    GyroSample,
    PanTiltUnit,
)

Reading = TypeVar("Reading", GyroSample, CameraFrame)

_AXES = ("pan", "tilt")
_WAYS = (("left", "right"), ("down", "up"))
_NUDGE = math.radians(4.0)
_NUDGE_SPEED = math.radians(8.0)
_SETTLING = 0.2


def report(role: str, url: str, move: bool, seconds: float) -> Iterator[str]:
    if role == "camera":
        with devices.open_camera(url) as camera:
            yield from _describe_camera(camera, seconds)
    elif role == "gyro":
        with devices.open_gyro(url) as gyro:
            yield from _describe_gyro(gyro, seconds)
    else:
        with devices.open_ptu(url) as ptu:
            yield from _describe_ptu(ptu)
            if move:
                yield from _nudge(ptu)


def _describe_ptu(ptu: PanTiltUnit) -> Iterator[str]:
    for name, axis, stabilized in zip(_AXES, ptu.limits, ptu.stabilized, strict=True):
        low, high, slowest, fastest = np.degrees(
            [axis.low, axis.high, axis.min_speed, axis.max_speed]
        )
        reach = f"{low:.1f} to {high:.1f} deg" if math.isfinite(high - low) else "no known stop"
        note = ", stabilised by the unit" if stabilized else ""
        yield f"{name}: {reach}, {slowest:.1f} to {fastest:.1f} deg/s{note}"
    start = time.monotonic()
    pan, tilt = np.degrees(ptu.position())
    took = 1000 * (time.monotonic() - start)
    if ptu.measures_position:
        yield f"position: pan {pan:.2f} deg, tilt {tilt:.2f} deg, read in {took:.1f} ms"
    else:
        yield (
            "position: no reply. Some units never do; a wrong baud, address or cable looks the "
            "same, so watch a move."
        )


def _nudge(ptu: PanTiltUnit) -> Iterator[str]:
    """Turn each axis a few degrees and back. Raises if the unit reports something else."""
    problems = []
    for index, (name, axis) in enumerate(zip(_AXES, ptu.limits, strict=True)):
        start = ptu.position()[index]
        sign = 1 if start + 2 * _NUDGE < axis.high else -1
        speed = min(max(_NUDGE_SPEED, axis.min_speed), axis.max_speed)
        velocity, seconds = np.eye(2)[index] * sign * speed, min(_NUDGE / speed, 2.0)
        asked = speed * _turn(ptu, velocity[0], velocity[1], seconds)
        turned = math.remainder(ptu.position()[index] - start, math.tau) * sign
        _turn(ptu, -velocity[0], -velocity[1], seconds)
        way, other = _WAYS[index][::-sign]
        line = f"{name}: asked for {math.degrees(asked):.1f} deg {way}"
        if ptu.measures_position:
            line += f"; it reports {abs(math.degrees(turned)):.1f} deg "
            line += way if turned >= 0 else other
            if abs(turned) < asked / 10:
                problems.append(f"the {name} axis did not move")
            elif turned < 0:
                problems.append(
                    f"the {name} position runs against the motion: change the sign in "
                    "counts_per_deg (VISCA) or pan_clockwise (Pelco-D)"
                )
        yield line
        yield f"  if the camera first turned {other}, add the setting invert_{name}=true"
    if problems:
        raise DeviceError("; ".join(problems))


def _turn(ptu: PanTiltUnit, pan: float, tilt: float, seconds: float) -> float:
    """Returns how long the motors were on."""
    try:
        ptu.set_velocity(pan, tilt)
        start = time.monotonic()
        time.sleep(seconds)
        took = time.monotonic() - start
    finally:
        ptu.stop()
    time.sleep(_SETTLING)
    return took


def _watch(read: Callable[[], Reading], seconds: float) -> Iterator[Reading]:
    """Readings for this long and at least two, unless a file ends first."""
    end, count = time.monotonic() + seconds, 0
    while count < 2 or time.monotonic() < end:
        try:
            yield read()
        except EOFError:
            return
        count += 1


def _rate(times: list[float]) -> str:
    span = times[-1] - times[0]
    return f"{(len(times) - 1) / span:.1f} a second" if span > 0 else "only one"


def _describe_gyro(gyro: Gyro, seconds: float) -> Iterator[str]:
    samples = list(_watch(gyro.read, seconds))
    yield f"samples: {_rate([sample.time for sample in samples])}"
    rates = np.degrees([sample.rates for sample in samples])
    names = ("roll (right side down)", "pitch (nose up)", "yaw (nose right)")
    for name, values in zip(names, rates.T, strict=True):
        yield (
            f"{name}: mean {values.mean():+.2f} deg/s, spread {values.std():.2f}, "
            f"from {values.min():+.2f} to {values.max():+.2f}"
        )
    yield "  each should read positive while the vehicle turns that way; if not, set mount="


def _describe_camera(camera: Camera, seconds: float) -> Iterator[str]:
    times, ages = [], []
    for frame in _watch(camera.read, seconds):
        times.append(frame.time)
        ages.append(time.monotonic() - frame.time)
        image = frame.image
    yield f"frames: {image.shape[1]}x{image.shape[0]}, {_rate(times)}"
    yield f"age when read: median {1000 * np.median(ages):.1f} ms, at most {1000 * max(ages):.1f}"
    red, green, blue = image.mean(axis=(0, 1))
    yield f"mean color of the last: red {red:.0f}, green {green:.0f}, blue {blue:.0f}"
