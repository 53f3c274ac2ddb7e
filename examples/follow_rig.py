"""Follow a windsurfer from a rocking boat on the simulated rig, and plot the log."""

import math

import numpy as np

from bayestrack import plot
from bayestrack.follow import Follower
from bayestrack.simulation import PanTiltRig

rig = PanTiltRig(
    target=lambda t: (11, 2 + 4 * (1 - math.cos(t / 2)), 1),
    attitude=lambda t: (0.15 * math.sin(2.3 * t), 0, 0.35 * (1 - math.cos(4 * t))),
    hidden=lambda t: 5.5 < t < 7,
    rng=0,
)
log = Follower(rig.camera, rig.ptu, rig.gyro, rng=0).run(rig.box, duration=10)
plot.follow_log(log).savefig("follow_rig.png")
print(f"Median pan error: {np.degrees(np.nanmedian(np.abs(log['pan_error']))):.2f} degrees")
