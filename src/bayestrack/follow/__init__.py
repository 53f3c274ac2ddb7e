"""A camera on a pan-tilt unit that keeps its target centred from a moving vehicle.

This is section III of Woelk, Schiller and Koch. Angles are radians and times are seconds.
"""

from bayestrack.follow._bounds import max_angular_velocity, max_relative_speed
from bayestrack.follow._clock import Clock
from bayestrack.follow._follower import Follower
from bayestrack.follow._geometry import pan_tilt_rates
from bayestrack.follow._log import Log, Step
from bayestrack.follow._trackers import warm_up

__all__ = [
    "Clock",
    "Follower",
    "Log",
    "Step",
    "max_angular_velocity",
    "max_relative_speed",
    "pan_tilt_rates",
    "warm_up",
]
