"""The everyday name of an object's color."""

from collections import Counter

import numpy as np

from bayestrack._types import Floats, Image
from bayestrack.color_histogram import ColorModel
from bayestrack.pose import Mesh, PinholeCamera

_MODEL = ColorModel(
    hue_bins=24, saturation_bins=1, luminance_bins=5, min_saturation=0.15, min_chroma=0.08
)
_HUES = {
    "red": 1,
    "orange": 2,
    "yellow": 2,
    "green": 6,
    "cyan": 2,
    "blue": 4,
    "purple": 4,
    "pink": 2,
}
_NAMES = [name for name, bins in _HUES.items() for _ in range(bins)]
_NAMES += ["red", "black", "gray", "gray", "white", "white"]
_DARK = 170  # orange below this level is brown


def color_name(frame: Image, pose: Floats, mesh: Mesh, camera: PinholeCamera) -> str | None:
    """The commonest name among the pixels of the surface; None if none is in the frame."""
    pixels = np.rint(camera.project(mesh.visible_points(pose).surface))
    columns, rows = (
        pixels[((pixels >= 0) & (pixels < frame.shape[1::-1])).all(axis=1)].astype(int).T
    )
    if not len(rows):
        return None
    colors = frame[rows, columns]
    name = Counter(_NAMES[index] for index in _MODEL.bins(colors[None])[0]).most_common(1)[0][0]
    return "brown" if name == "orange" and np.median(colors.max(axis=1)) < _DARK else name
