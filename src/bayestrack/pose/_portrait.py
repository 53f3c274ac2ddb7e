"""The mesh drawn over the frame, pixel by pixel, for a second opinion on a pose.

The search lines ask only whether the mesh's edges are in the frame. These measures also notice
what is in the frame and not in the mesh. They cost as much as a whole fit, so are used sparingly.
"""

import math
from typing import NamedTuple

import numpy as np

from bayestrack._types import Bools, Floats, Image
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._raster import rasterize
from bayestrack.pose._regions import bins_of

_CELLS = 56  # across the object, at most
_NOISE = 3.0  # gray levels


class Portrait(NamedTuple):
    colors: Image  # the frame around the object, thinned
    covered: Bools
    inside: Bools  # clear of the contour
    shading: float  # the share of the contrast inside that a light on this surface explains
    blotches: float  # the contrast that is left, as a share of the brightness

    @classmethod
    def of(cls, fitter: Fitter, frame: Pixels, pose: Floats) -> "Portrait":
        data, width, height, channels, _ = frame
        box = fitter.box(pose)
        stride, margin = int(box[2:].max() / _CELLS) + 1, 0.4 * box[2:].max()
        corners = np.clip([box[:2] - margin, box[:2] + box[2:] + margin], 0, [width, height])
        (left, top), (right, bottom) = corners.astype(int)
        colors = data.reshape(height, width, channels)[top:bottom:stride, left:right:stride, :3]
        vertices, faces, normals, _ = fitter.mesh._surface
        points = vertices @ pose[:3, :3].T + pose[:3, 3]
        points[:, :2] = (fitter.camera.project(points) - (left, top)) / stride * points[:, 2:]
        face_at = rasterize(np.nan_to_num(points), faces, colors.shape[1::-1])[1]
        covered = face_at >= 0
        inside = ~_grown(~covered)
        seen = face_at[inside]
        away = np.vecdot(normals[seen], vertices[faces[seen, 0]] + pose[:3, 3] @ pose[:3, :3])
        facing = normals[seen] * -np.sign(away)[:, None]
        return cls(colors, covered, inside, *_lighting(colors[inside].mean(axis=1), facing))

    def overflow(self, look: Look) -> float:
        """How far the object's colors run on past the outline, as a share of its area."""
        from scipy import ndimage

        own = ndimage.binary_opening(
            look.votes[-1][bins_of(self.colors)] > 0.3, np.ones((2, 2), bool)
        )
        reached = ndimage.binary_propagation(own & self.inside, mask=own)
        return float((reached & ~_grown(self.covered)).sum() / max(self.covered.sum(), 1))


def examined(fitter: Fitter, frame: Pixels, fit: Fit) -> Fit:
    return fit._replace(shading=Portrait.of(fitter, frame, fit.pose).shading)


def _lighting(gray: Floats, normals: Floats) -> tuple[float, float]:
    if len(gray) < 30:
        return 0.0, 0.0
    # Second-order harmonics of the normal hold nearly all of any distant lighting.
    x, y, z = normals.T
    terms = np.array([x, y, z, x * x, y * y, z * z, x * y, y * z, z * x])
    weights = np.linalg.solve(terms @ terms.T + 1e-3 * np.eye(9), terms @ gray)
    left = math.sqrt(np.mean((gray - weights @ terms) ** 2) + _NOISE**2)
    return 1 - left / math.hypot(gray.std(), _NOISE), left / (gray.mean() + 20)


def _grown(cells: Bools) -> Bools:
    grown = cells.copy()
    grown[1:] |= cells[:-1]
    grown[:-1] |= cells[1:]
    grown[:, 1:] |= cells[:, :-1]
    grown[:, :-1] |= cells[:, 1:]
    return grown
