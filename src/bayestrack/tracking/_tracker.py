"""The default tracker."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from bayestrack._types import Seed
from bayestrack.tracking._contrast_cue import ContrastCue
from bayestrack.tracking._correlation_cue import CorrelationCue
from bayestrack.tracking._cue import Cue
from bayestrack.tracking._dynamics import Dynamics
from bayestrack.tracking._particle_tracker import ParticleTracker
from bayestrack.tracking._search_cue import SearchCue
from bayestrack.tracking._size_cue import SizeCue
from bayestrack.tracking._turn_cue import TurnCue

# The cues propose precise places, so most particles are drawn there, and the motion can be loose.
DYNAMICS = Dynamics(
    position_noise=0.25,
    scale_noise=0.0,
    persistence=0.9,
    velocity_gain=0.5,
    importance_share=0.7,
    importance_spread=0.05,
    restart=1e-4,
    restart_when_lost=0.2,
)


class Tracker(ParticleTracker):
    """The default: a `ParticleTracker` with the library's best cues, on a camera that may move.

    Parameters
    ----------
    extra_cues
        Your own `Cue` objects, such as a detector's, to weigh with the library's.

    Examples
    --------
    >>> from bayestrack.simulation import BoxScene
    >>> scene = BoxScene(5, rng=0)
    >>> tracker = Tracker(scene.frame(0), scene.boxes[0], rng=0)
    >>> tracker.update(scene.frame(1)).visible
    True
    """

    def __init__(
        self,
        frame: ArrayLike,
        box: ArrayLike,
        *,
        extra_cues: Cue | Sequence[Cue] = (),
        n_particles: int = 400,
        dynamics: Dynamics | None = DYNAMICS,
        moving_camera: bool = True,
        rng: Seed = None,
    ) -> None:
        super().__init__(
            frame,
            box,
            [
                *([extra_cues] if isinstance(extra_cues, Cue) else extra_cues),
                SearchCue(),
                ContrastCue(),
                CorrelationCue(),
                SizeCue("scale"),
                SizeCue("aspect"),
                TurnCue(),
            ],
            dynamics=DYNAMICS if dynamics is None else dynamics,
            moving_camera=moving_camera,
            n_particles=n_particles,
            rng=rng,
        )
