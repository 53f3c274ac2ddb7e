"""A discrete PID controller, and ways to choose its gains."""

from bayestrack.pid._controller import PID
from bayestrack.pid._relay import RelayResult, relay_experiment
from bayestrack.pid._rules import Gains, ziegler_nichols, ziegler_nichols_step

__all__ = [
    "PID",
    "Gains",
    "RelayResult",
    "relay_experiment",
    "ziegler_nichols",
    "ziegler_nichols_step",
]
