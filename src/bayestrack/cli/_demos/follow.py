"""A windsurfer, followed from a boat that rocks and yaws."""

import math
from pathlib import Path

import numpy as np

from bayestrack.cli._follow_outputs import record_steps
from bayestrack.follow import Follower, Step
from bayestrack.simulation import PanTiltRig

_SECONDS = 12.0


def _rig(seed: int) -> PanTiltRig:
    return PanTiltRig(
        target=lambda t: (11.0, 4 * (1 - math.cos(t / 2)), 0.5),
        attitude=lambda t: (
            0.15 * math.sin(2.3 * t),
            0.08 * math.sin(3.1 * t),
            0.35 * (1 - math.cos(4 * t)),
        ),
        hidden=lambda t: 5.5 < t < 7.0,
        rng=seed,
    )


def run(folder: Path, seed: int) -> None:
    print(f"Following for {_SECONDS:g} simulated seconds, while yawing at up to 80 deg/s.")
    outputs = folder / "follow.csv", folder / "follow.mp4", folder / "follow.png"
    rig, blind = _rig(seed), _rig(seed)
    errors: dict[str, list[float]] = {"With the gyro": [], "By vision alone": []}
    with record_steps(*outputs, overwrite=False) as record:

        def on_frame(step: Step) -> None:
            record(step)
            errors["With the gyro"].append(math.hypot(*rig.truth.error))

        follower = Follower(rig.camera, rig.ptu, rig.gyro, rng=seed)
        follower.run(rig.box, duration=_SECONDS, on_frame=on_frame)
    Follower(blind.camera, blind.ptu, rng=seed).run(
        blind.box,
        duration=_SECONDS,
        on_frame=lambda _: errors["By vision alone"].append(math.hypot(*blind.truth.error)),
    )
    for name, angles in errors.items():
        print(f"{name}: {np.degrees(np.sqrt(np.mean(np.square(angles)))):.1f} degrees off (RMS)")
