"""The search for a first pose, from a box, a cloud of positions or a rough pose."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._alternatives import with_alternatives
from bayestrack.pose._atlas import Guess, guesses_in_box
from bayestrack.pose._color_map import bin_map, box_colors, salient_boxes
from bayestrack.pose._edges import measure_edges
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lead import SHADING
from bayestrack.pose._lines import NU, NV, OFFSET, SCALE, STRENGTH, Pixels, U, V
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._portrait import examined
from bayestrack.pose._rigid import moved, step_between
from bayestrack.pose._start_checks import MIN_RADIUS

_CONVINCING, _BEYOND_DOUBT = 0.4, 0.6  # qualities of a fit
_SCALES = (0.95, 0.8, 0.68, 1.1)  # of a box, which is more often loose than tight


class Start(NamedTuple):
    score: float  # can be compared between meshes
    fits: list[Fit]  # the best first
    quality: float  # of that one, less what the background has lent it

    @property
    def pose(self) -> Floats:
        return self.fits[0].pose

    @property
    def convincing(self) -> bool:
        """Whether it fits better than a search through clutter would make it."""
        return self.quality > _CONVINCING


def pose_in_box(
    fitter: Fitter, box: Floats, frame: Pixels, up: Floats | None = None, thorough: bool = True
) -> Start:
    """The best pose for a rough box.

    `up`, in the camera's axes, slightly favours poses that point the mesh's z that way.
    """

    def plausibility(pose: Floats) -> float:
        upright = 0.0 if up is None else 0.06 * float(pose[:3, 2] @ up) ** 9
        return _agreement(fitter.box(pose), box) * (1 + upright)

    scales = _SCALES if thorough else _SCALES[:1]
    boxes = (box + np.append(box[2:], -2 * box[2:]) * (1 - scale) / 2 for scale in scales)
    return _best_of(_search(fitter, frame, tried, plausibility, effort=3) for tried in boxes)


def pose_near(fitter: Fitter, frame: Pixels, start: Floats) -> Floats:
    """The best pose within about half a radius and 20 degrees of a rough one."""

    def plausibility(pose: Floats) -> float:
        step = step_between(start, pose) / [0.5, 0.5, 1.0, 0.35, 0.35, 0.35]
        return float(1 / (1 + (step @ step) ** 2))

    return _search(fitter, frame, fitter.box(start), plausibility, 2, start).pose


def pose_in_cloud(fitter: Fitter, positions: Floats, frame: Pixels) -> Start:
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
    found.sort(key=lambda start: -start.score)
    boxes = [fitter.box(start.pose) for start in found[:5]]
    return _best_of((_search(fitter, frame, box, plausibility, effort=3) for box in boxes), 2)


def _best_of(starts: Iterable[Start], least: int = 1) -> Start:
    """Of at least this many; more are worked out only while none is beyond doubt."""
    tried: list[Start] = []
    for start in starts:
        tried.append(start)
        best = max(tried, key=lambda start: (start.convincing, start.score))
        if len(tried) >= least and best.quality > _BEYOND_DOUBT:
            break
    return best


def _search(
    fitter: Fitter,
    frame: Pixels,
    box: Floats,
    plausibility: Callable[[Floats], float],
    effort: int,
    toward: Floats | None = None,
) -> Start:
    """Each round matches outlines to the colors, fits the best, and learns from the winner."""
    stride = max(1, round(math.sqrt(box[2] * box[3]) / 40))
    bins = bin_map(frame, stride)
    look = Look.blank().blended(box_colors(bins, stride, box), 1.0, 1.0)

    def rate(fit: Fit) -> float:
        return (fit.quality() + SHADING * fit.shading) * plausibility(fit.pose)

    def polish(fit: Fit) -> Fit:
        for stages in (COARSE[1:] + FINE[:1], FINE, FINE):
            own = look.blended(fitter.colors(frame, fit.pose), 0.5, 0.7)
            fit = fitter.fit(frame, own, fit.pose, LOOSE, stages)
        return examined(fitter, frame, fit)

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
        fits = _distinct(fitter, fits, 10 * effort)
        best = _distinct(fitter, sorted(map(polish, fits + best), key=rate, reverse=True), 4)
        look = look.blended(fitter.colors(frame, best[0].pose), 0.6, 0.6)
        around = fitter.box(best[0].pose) if rate(best[0]) > 0.1 else box
    score, least = rate(best[0]), plausibility(best[0].pose) - 0.05
    if effort > 1:
        best = [examined(fitter, frame, fitter.fit(frame, look, f.pose, LOOSE, FINE)) for f in best]
        alike = with_alternatives(fitter, frame, look, best)
        best = [fit for fit in alike if plausibility(fit.pose) > least] or best
    return Start(score, best, _own_quality(frame, best[0]))


def _own_quality(frame: Pixels, fit: Fit) -> float:
    """Tiles and window frames offer many outlines, but their edges run on past the corners."""
    lines = fit.cues[1][fit.cues[1][:, SCALE] > 0]
    if not len(lines) or fit.shading > 0.5:
        return fit.quality()
    beyond = np.vstack([lines, lines])
    along = np.ptp(lines[:, [U, V]], axis=0).max() * np.repeat([-1, 1], len(lines))
    beyond[:, U] += beyond[:, OFFSET] * beyond[:, NU] - along * beyond[:, NV]
    beyond[:, V] += beyond[:, OFFSET] * beyond[:, NV] + along * beyond[:, NU]
    beyond = beyond[((beyond[:, [U, V]] > 0) & (beyond[:, [U, V]] < frame[1:3])).all(axis=1)]
    beyond[:, STRENGTH] = 0
    measure_edges(beyond, frame, 1.0, 2)
    running_on = beyond[:, STRENGTH].sum() / max(len(beyond), 1) / max(fit.support[1], 0.3)
    return fit.quality() * float(np.clip(1.6 - 1.8 * running_on, 0, 1))


def _distinct(fitter: Fitter, fits: list[Fit], count: int) -> list[Fit]:
    """The first fits, without those that repeat an earlier one, up to a symmetry."""
    kept: list[Fit] = []
    for fit in fits:
        if len(kept) < count and not any(_repeats(fitter, fit.pose, k.pose) for k in kept):
            kept.append(fit)
    return kept


def _repeats(fitter: Fitter, pose: Floats, other: Floats) -> bool:
    near = math.dist(pose[:3, 3], other[:3, 3]) < 0.03 * pose[2, 3]
    return near and fitter.mesh._same_shape(other[:3, :3].T @ pose[:3, :3])


def turned(pose: Floats, angle: float) -> list[Guess]:
    """Six hypotheses: the pose turned each way about each of the object's axes."""
    turns = angle * np.vstack([pose[:3, :3].T, -pose[:3, :3].T])
    return [Guess(moved(pose, np.append(np.zeros(3), turn))) for turn in turns]


def _agreement(found: Floats, given: Floats) -> float:
    """Near 1 while each side is within about a sixth of the given box's, then falling."""
    sides = np.array([found[:2] - given[:2], found[:2] + found[2:] - given[:2] - given[2:]])
    return float(1 / (1 + np.mean((sides / (0.3 * given[2:].mean())) ** 4)))
