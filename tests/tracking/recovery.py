"""A generated scene in which the target hides for 50 frames and returns elsewhere."""

import numpy as np

from bayestrack import tracking
from bayestrack.simulation import BoxScene

HIDDEN = range(25, 75)


def hide_and_return(tracker_class, seed):
    """The share of hidden frames reported visible, and whether it is found within 10 frames."""
    scene = BoxScene(HIDDEN.stop + 10, hidden=HIDDEN, rng=seed)
    tracker = tracker_class(scene.frame(0), scene.boxes[0], rng=seed)
    estimates = [tracker.estimate] + [tracker.update(scene.frame(i)) for i in range(1, len(scene))]
    visible = np.array([estimate.visible for estimate in estimates])
    right = visible & (tracking.overlap([e.box for e in estimates], scene.boxes) > 0.5)
    return visible[HIDDEN.start : HIDDEN.stop].mean(), right[HIDDEN.stop :].any()
