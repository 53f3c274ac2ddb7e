"""Add a cue of your own to the default tracker: here, a detector's score map."""

import numpy as np
from scipy import ndimage

from bayestrack import tracking
from bayestrack.simulation import BoxScene


def detect(image):
    """Stands in for your detector: for each pixel, the log-odds that a target is centred there."""
    red, green, blue = image.transpose(2, 0, 1)
    yellow = (red > 200) & (green > 160) & (blue < 100)
    return 12 * ndimage.uniform_filter(yellow.astype(float), 25) - 2


class DetectorCue(tracking.Cue):
    def log_likelihood(self, frame, boxes):
        x, y = (boxes[:, :2] + boxes[:, 2:] / 2).T
        return ndimage.map_coordinates(frame.shared(detect), [y, x], order=1, cval=-2)

    def propose(self, frame, prediction):
        y, x = ndimage.maximum_position(frame.shared(detect))
        width, height = prediction.box[2:]
        return np.array([[x - width / 2, y - height / 2, width, height]])


scene = BoxScene(100, hidden=range(30, 60), rng=0)
tracker = tracking.Tracker(scene.frame(0), scene.boxes[0], extra_cues=[DetectorCue()], rng=0)
boxes = [tracker.update(frame).box for frame in scene]
print(f"Success AUC {tracking.score(boxes, scene.boxes).auc:.3f}")
