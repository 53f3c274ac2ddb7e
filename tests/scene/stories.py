"""Scenes with known truth, as a detector would report them: one list of detections a frame."""

import numpy as np

from bayestrack.scene import CameraView, Detection, Fixture

DT = 1 / 30
TOP = 0.72
TABLE = Fixture("table", (0, 0, 0.70), (1.2, 0.8, 0.04))
CUBE, BOX, FLUTE, CUP = (0.04,) * 3, (0.2, 0.2, 0.12), (0.05, 0.05, 0.2), (0.08, 0.08, 0.1)


def look(eye, at, focal=500):
    forward = np.subtract(at, eye) / np.linalg.norm(np.subtract(at, eye))
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3, :3] = right, np.cross(forward, right), forward
    pose[:3, 3] = -pose[:3, :3] @ eye
    return CameraView([[focal, 0, 320], [0, focal, 240], [0, 0, 1]], pose, (640, 480))


VIEW = look((0, -1.1, 1.3), (0, 0, TOP))


def detector(seed, noise=0.005, tracked=True):
    rng = np.random.default_rng(seed)

    def detect(position, size, kind, color, track):
        seen = position + rng.normal(0, noise, 3)
        return Detection(seen, size, kind, color, track if tracked else None, noise)

    return detect


def cube_in_box(detect, twin_hidden=False):
    """A cube is lowered onto a box and drops in, the box slides 0.6 m, and a cube comes out.

    Yields the detections, and the box's true centre. The twin stands where the box set out.
    """
    for frame in range(140):
        box = np.array([-0.3 + 0.6 * np.clip((frame - 50) / 60, 0, 1), 0, TOP + 0.06])
        seen = [detect(box, BOX, "box", "brown", "box")]
        if frame < 30:
            height = 0.08 + 0.1 * max(0, 1 - frame / 20)
            seen.append(detect(box + np.array([0, 0, height]), CUBE, "cube", "green", "first"))
        if 2 < frame < (45 if twin_hidden else 140):
            seen.append(detect(np.array([-0.3, 0.17, TOP + 0.02]), CUBE, "cube", "green", "twin"))
        if frame >= 130:
            height = 0.1 + 0.01 * (frame - 130)
            seen.append(detect(box + np.array([0.02, 0, height]), CUBE, "cube", "green", "out"))
        yield seen, box


NARROW_VIEW = look((0, -1.1, 1.3), (0, 0, TOP), focal=750)


def flute_off_the_table(detect):
    """A flute slides at 0.3 m/s out of the view, shortly before the table's edge."""
    for frame in range(110):
        flute = np.array([0.1 + 0.3 * DT * frame, 0, TOP + 0.1])
        seen = [detect(np.array([-0.2, 0.1, TOP + 0.05]), CUP, "cup", "red", "cup")]
        if NARROW_VIEW.contains(flute):
            seen.append(detect(flute, FLUTE, "flute", "blue", "flute"))
        yield seen


def five_objects(detect, hidden, frames=60):
    """A box that moves and four others; from frame 10, so many of them are not detected."""
    for frame in range(frames):
        box = np.array([-0.3 + 0.004 * frame, 0, TOP + 0.06])
        seen = [
            detect(box, BOX, "box", "brown", 0),
            detect(np.array([0.3, 0.2, TOP + 0.05]), CUP, "cup", "red", 1),
            detect(np.array([0.3, -0.2, TOP + 0.02]), CUBE, "cube", "green", 2),
            detect(np.array([0.45 + 0.01 * frame, 0, TOP + 0.1]), FLUTE, "flute", "blue", 3),
            detect(box + np.array([0, 0, 0.08]), CUBE, "cube", "green", 4),
        ]
        yield seen if frame < 10 else seen[: 5 - hidden]
