"""Several targets in one video."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Seed
from bayestrack.tracking._camera_motion import as_homography
from bayestrack.tracking._keep_out import KeepOut
from bayestrack.tracking._particle_tracker import Estimate, ParticleTracker
from bayestrack.tracking._tracker import Tracker


class MultiTracker:
    """One tracker for each box. They share the work on each frame, such as the camera's motion.

    A tracker that has lost its target never takes over one that another tracker holds.

    Parameters
    ----------
    frame, boxes
        The first frame, and one `(x, y, width, height)` for each target.
    tracker
        Makes each target's tracker, as `tracker(frame, box, rng=rng)`.
    rng
        A seed or a `numpy.random.Generator`.

    Attributes
    ----------
    trackers : list of ParticleTracker
        In the order of the boxes.
    """

    def __init__(
        self,
        frame: ArrayLike,
        boxes: Iterable[ArrayLike],
        *,
        tracker: Callable[..., ParticleTracker] = Tracker,
        rng: Seed = None,
    ) -> None:
        random = np.random.default_rng(rng)
        self.trackers = [tracker(frame, box, rng=random) for box in boxes]
        if not self.trackers:
            raise ValueError("boxes is empty: give one box for each target")
        self._taken = [KeepOut(reach=0.8, cost=30.0) for _ in self.trackers]
        if len(self.trackers) > 1:
            for each, taken in zip(self.trackers, self._taken, strict=True):
                each.cues += (taken,)

    @property
    def estimates(self) -> list[Estimate]:
        """The latest estimate of each target."""
        return [tracker.estimate for tracker in self.trackers]

    def update(self, frame: ArrayLike, camera_motion: ArrayLike | None = None) -> list[Estimate]:
        """Find every target in the next frame. See `ParticleTracker.update`."""
        shared, motion = self.trackers[0]._next_frame(frame), as_homography(camera_motion)
        for tracker, taken in zip(self.trackers, self._taken, strict=True):
            others = (other.estimate for other in self.trackers if other is not tracker)
            taken.others = np.array([other.box for other in others if other.visible]).reshape(-1, 4)
            tracker._step(shared, motion)
        return self.estimates
