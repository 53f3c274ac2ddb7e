"""The files that docs/pose.md reads."""

from pathlib import Path

import numpy as np
import trimesh
import yaml

from bayestrack import io, simulation


def prepare(stack, request):
    cup, matrix = simulation.cup_mesh(), np.array([[525, 0, 159.5], [0, 525, 119.5], [0, 0, 1]])
    frames, poses = zip(
        *simulation.orbit(cup, matrix, n_frames=5, degrees=5, size=(320, 240), rng=4), strict=True
    )
    with io.write_video("video.mp4", 30) as write:
        for frame in frames:
            write(frame)
    trimesh.Trimesh(cup.vertices, cup.faces).export("cup.obj")
    np.savetxt("start.txt", poses[0])
    Path("camera.yaml").write_text(yaml.dump({"camera_matrix": {"data": matrix.ravel().tolist()}}))
