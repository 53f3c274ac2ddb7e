"""The tracker of Woelk, Schiller and Koch."""

from numpy.typing import ArrayLike

from bayestrack._types import Seed
from bayestrack.color_histogram import ColorModel
from bayestrack.tracking._dynamics import Dynamics
from bayestrack.tracking._histogram_cue import HistogramCue
from bayestrack.tracking._particle_tracker import ParticleTracker


class ColorTracker(ParticleTracker):
    """The paper's method: a `ParticleTracker` over position and size, with one `HistogramCue`.

    Examples
    --------
    >>> frame = np.zeros((60, 80, 3), dtype=np.uint8)
    >>> frame[20:40, 10:30] = 200, 30, 30
    >>> tracker = ColorTracker(frame, (10, 20, 20, 20), rng=0)
    >>> estimate = tracker.update(np.roll(frame, 5, axis=1))
    >>> estimate.visible, abs(estimate.box[0] - 15) < 1.5
    (True, True)
    """

    def __init__(
        self,
        frame: ArrayLike,
        box: ArrayLike,
        *,
        n_particles: int = 800,
        colors: ColorModel | None = None,
        sigma: float = 0.1,
        contrast: float = 1.0,
        dynamics: Dynamics | None = None,
        rng: Seed = None,
    ) -> None:
        cues = [HistogramCue(colors, sigma, contrast)]
        super().__init__(frame, box, cues, dynamics=dynamics, n_particles=n_particles, rng=rng)
