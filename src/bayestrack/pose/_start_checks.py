"""Starts from which no tracking is possible, and what to tell the user."""

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._frames import as_box
from bayestrack._types import Floats
from bayestrack.pose._fit import Fitter
from bayestrack.pose._lines import Pixels

MIN_RADIUS = 4.0  # pixels


def check_start(fitter: Fitter, frame: Pixels, pose: Floats, translation: Floats) -> None:
    """`pose` is in radii about the centre; `translation` is the user's own."""
    radius, distance = fitter.mesh.radius, float(np.linalg.norm(pose[:3, 3]))
    units = (
        f"the mesh is {2 * radius:.3g} across and the start pose puts it "
        f"{np.linalg.norm(translation):.3g} away, so their units may differ (metres and "
        "millimetres?): give both in one unit"
    )
    if fitter.focal / max(distance, 1e-9) < MIN_RADIUS:
        raise ValueError(f"the object would be under {2 * MIN_RADIUS:g} pixels wide: {units}")
    if distance <= 1:
        problem = "too near to be seen whole, or around the camera: move it further along z"
    elif pose[2, 3] <= 0:
        problem = "behind the camera: a pose is camera-from-object, with z forward"
    elif _share_in_view(fitter, frame, pose) < 0.1:
        problem = (
            f"out of view of the {frame[1]}x{frame[2]} frame: a pose is camera-from-object, with "
            "x right, y down and z forward; check it and the camera matrix"
        )
    else:
        return
    hint = f". Also, {units}" if np.linalg.norm(translation) < radius / 2 else ""
    raise ValueError(f"the start pose puts the object {problem}{hint}")


def _share_in_view(fitter: Fitter, frame: Pixels, pose: Floats) -> float:
    pixels = fitter.outline(pose)
    return float(((pixels >= 0) & (pixels < frame[1:3])).all(axis=1).sum() / max(len(pixels), 1))


def start_box(box: ArrayLike | None, shape: tuple[int, int]) -> Floats:
    values = as_box(np.asarray(box), shape)
    if values[2:].max() < 2 * MIN_RADIUS:
        raise ValueError(
            f"the box is too small for a pose: it needs a side of {2 * MIN_RADIUS:g} pixels"
        )
    return values
