"""The files that the tracking guide reads."""

import numpy as np

from bayestrack import io
from bayestrack.simulation import BoxScene


def prepare(stack, request):
    scene = BoxScene(12, rng=0)
    with io.write_video("clip.mp4", 30) as write:
        for frame in scene:
            write(frame)
    np.savetxt("groundtruth_rect.txt", scene.boxes + np.array([1, 1, 0, 0]), "%d", delimiter=",")
