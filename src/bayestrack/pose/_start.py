"""The first pose: checked if it is given, else found from a box or a cloud of positions."""

import math
from collections.abc import Callable

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._atlas import Guess, guesses_in_box
from bayestrack.pose._color_map import bin_map, box_colors, salient_boxes
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._rigid import moved, step_between
from bayestrack.pose._rival import best_lookalike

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


def pose_in_box(
    fitter: Fitter, frame: Pixels, box: Floats, up: Floats | None = None
) -> tuple[float, Floats]:
    """The best pose for a rough box, after a score that can be compared between meshes.

    `up`, in the camera's axes, slightly favours poses that point the mesh's z that way.
    """

    def plausibility(pose: Floats) -> float:
        upright = 0.0 if up is None else 0.06 * float(pose[:3, 2] @ up) ** 9
        return _agreement(fitter.box(pose), box) * (1 + upright)

    return _search(fitter, frame, box, plausibility, effort=3)


def pose_near(fitter: Fitter, frame: Pixels, start: Floats) -> Floats:
    """The best pose within about half a radius and 20 degrees of a rough one."""

    def plausibility(pose: Floats) -> float:
        step = step_between(start, pose) / [0.5, 0.5, 1.0, 0.35, 0.35, 0.35]
        return float(1 / (1 + (step @ step) ** 2))

    return _search(fitter, frame, fitter.box(start), plausibility, 2, start)[1]


def pose_in_cloud(fitter: Fitter, frame: Pixels, positions: Floats) -> tuple[float, Floats]:
    """Search the places of the cloud whose colors stand out most from their surroundings."""
    pixels = fitter.camera.project(positions)
    seen = ((pixels >= 0) & (pixels < frame[1:3])).all(axis=1)
    radii = fitter.focal / positions[seen, 2:].clip(1)
    if not seen.any() or radii.max() < MIN_RADIUS:
        raise ValueError(
            "none of the positions is in view and near enough to be seen: give them in the "
            "camera's axes (x right, y down, z forward) and in the mesh's units"
        )

    def plausibility(pose: Floats) -> float:
        return float(1 / (1 + (np.linalg.norm(positions - pose[:3, 3], axis=1).min() / 1.5) ** 4))

    squares = np.hstack([pixels[seen] - radii, 2 * radii, 2 * radii])[:: len(radii) // 300 + 1]
    boxes = salient_boxes(frame, squares)
    found = [_search(fitter, frame, box, plausibility, effort=1) for box in boxes]
    best = sorted(found, key=lambda pair: -pair[0])[:2]
    found = [_search(fitter, frame, fitter.box(pose), plausibility, effort=3) for _, pose in best]
    return max(found + best, key=lambda pair: pair[0])


def _search(
    fitter: Fitter,
    frame: Pixels,
    box: Floats,
    plausibility: Callable[[Floats], float],
    effort: int,
    toward: Floats | None = None,
) -> tuple[float, Floats]:
    """Each round matches outlines to the colors, fits the best, and learns from the winner."""
    stride = max(1, round(math.sqrt(box[2] * box[3]) / 40))
    bins = bin_map(frame, stride)
    look = Look.blank().blended(box_colors(bins, stride, box), 1.0, 1.0)

    def rate(fit: Fit) -> float:
        return (fit.evidence() + fit.mean(fit.exact)) / 2 * plausibility(fit.pose)

    def polish(fit: Fit) -> Fit:
        for stages in (COARSE[1:] + FINE[:1], FINE, FINE):
            own = look.blended(fitter.colors(frame, fit.pose), 0.5, 0.7)
            fit = fitter.fit(frame, own, fit.pose, LOOSE, stages)
        return fit

    best: list[Fit] = []
    around = box
    for _ in range(effort):
        votes = look.votes[-1][bins]
        guesses = guesses_in_box(
            fitter.mesh, fitter.camera, votes, stride, around, 60 * effort, toward
        )
        guesses += [
            guess for fit in best for angle in (0.15, 0.35) for guess in turned(fit.pose, angle)
        ]
        fits = [
            fitter.fit(frame, look, pose, LOOSE, COARSE + FINE[:1], viewpoint=viewpoint)
            for pose, viewpoint in guesses
        ]
        fits.sort(key=rate, reverse=True)
        best = sorted(map(polish, fits[: 10 * effort] + best), key=rate, reverse=True)[:3]
        look = look.blended(fitter.colors(frame, best[0].pose), 0.6, 0.6)
        around = fitter.box(best[0].pose) if rate(best[0]) > 0.1 else box
    score, pose = rate(best[0]), best[0].pose
    other = best_lookalike(fitter, frame, look, fitter.fit(frame, look, pose, LOOSE, FINE))
    return score, other.pose if plausibility(other.pose) > plausibility(pose) - 0.05 else pose


def turned(pose: Floats, angle: float) -> list[Guess]:
    """Six hypotheses: the pose turned each way about each of the object's axes."""
    turns = angle * np.vstack([pose[:3, :3].T, -pose[:3, :3].T])
    return [Guess(moved(pose, np.append(np.zeros(3), turn))) for turn in turns]


def _agreement(found: Floats, given: Floats) -> float:
    """Near 1 while each side is within about a sixth of the given box's, then falling."""
    sides = np.array([found[:2] - given[:2], found[:2] + found[2:] - given[:2] - given[2:]])
    return float(1 / (1 + np.mean((sides / (0.3 * given[2:].mean())) ** 4)))
