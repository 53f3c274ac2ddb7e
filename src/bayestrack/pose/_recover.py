"""Hypotheses for an object that has jumped or been lost."""

from collections.abc import Sequence

import numpy as np

from bayestrack._types import Bools, Floats, Floats32
from bayestrack.pose._alternatives import nearest_equivalent
from bayestrack.pose._atlas import Guess, guesses_in_box
from bayestrack.pose._color_map import against_frame, bin_map, blobs, correlate, peaks
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lead import SHADING
from bayestrack.pose._lines import NU, NV, SCALE, Pixels, U, V, project_lines
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._portrait import examined
from bayestrack.pose._rigid import moved
from bayestrack.pose._start import turned
from bayestrack.pose._viewpoint import INSIDE

_DEPTH_CHANGE = 1.6


def search_nearby(fitter: Fitter, frame: Pixels, look: Look, pose: Floats, prior: Floats) -> Fit:
    """The best fit from shifts of up to two radii, and then from turns."""
    stride = _stride(fitter, pose)
    votes = look.votes[-1][bin_map(frame, stride)]
    allowed = _near(fitter, pose[None, :3, 3], votes.shape, stride, 2.0)
    ring = np.exp(2j * np.pi * np.arange(6) / 6)
    guesses = [Guess(moved(pose, 0.4 * np.array([z.real, z.imag, 0, 0, 0, 0]))) for z in [0, *ring]]
    guesses += _shifted(fitter, frame, pose, votes, stride, allowed)
    best = _best(fitter, frame, look, guesses, prior)
    best = _best(fitter, frame, look, [Guess(best.pose), *turned(best.pose, 0.2)], prior)
    return fitter.fit(frame, look, best.pose, prior, FINE)


def search_frame(
    fitter: Fitter,
    frame: Pixels,
    look: Look,
    pose: Floats,
    positions: Floats | None,
    taken: Sequence[Floats],
    rng: np.random.Generator,
    hunches: Sequence[Floats] = (),
) -> tuple[Fit, Look] | None:
    """The best fit at any rotation, near `positions` or anywhere, but not in the `taken` boxes."""
    poses = [pose]
    if positions is not None:
        positions = positions[np.isfinite(fitter.camera.project(positions)[:, 0])]
        if not len(positions):
            return None
        poses.append(_placed(pose, positions[rng.integers(len(positions))]))
    stride = _stride(fitter, poses[-1])
    bins = bin_map(frame, stride)
    wide = against_frame(look, bins)
    votes = wide.votes[-1][bins]
    allowed = np.ones(votes.shape, bool)
    if positions is not None:
        allowed = _near(fitter, positions, votes.shape, stride, 1.5)
    for box in taken:
        left, top, right, bottom = (
            np.rint(np.append(box[:2], box[:2] + box[2:]) / stride).clip(0).astype(int)
        )
        allowed[top : bottom + 1, left : right + 1] = False
    guesses = [Guess(guess) for guess in poses]
    guesses += _shifted(fitter, frame, poses[-1], votes, stride, allowed)
    for hunch in hunches:
        guesses += _shifted(fitter, frame, hunch, votes, stride, allowed)
    patches = blobs(
        np.where(allowed | (not taken), votes, -1),
        stride,
        allowed,
        4,
        rng.choice([-3, -2, 0, 0, 2, 5]),
    )
    # The largest patch, and one other by lot, so that in time a decoy does not hide the object.
    for box in patches[:1] + [
        patches[i] for i in 1 + rng.permutation(max(len(patches) - 1, 0))[:1]
    ]:
        ranked = guesses_in_box(fitter.mesh, fitter.camera, votes, stride, box, 100, pose)
        guesses += ranked[:6] + [ranked[i] for i in rng.integers(len(ranked), size=6)]
    depths = np.array([pose[2, 3]]) if positions is None else positions[:, 2]
    # Far enough away, or near enough, almost any patch of the right color would fit.
    nearest, farthest = depths.min() / _DEPTH_CHANGE**2, depths.max() * _DEPTH_CHANGE

    def is_possible(fit: Fit) -> bool:
        return nearest < fit.pose[2, 3] < farthest and _is_allowed(
            fitter, fit.pose, allowed, stride
        )

    def rate(fit: Fit) -> float:
        # Of two poses that fit alike, as a cube's do, the one nearer the last is likelier.
        nearness = float(np.vdot(fit.pose[:3, :3], pose[:3, :3]))
        return (
            fit.unmarked().evidence()
            + 0.1 * float(fit.support[3])
            + 0.02 * nearness
            + SHADING * fit.shading
        )

    guesses = [guess for guess in guesses if nearest < guess.pose[2, 3] < farthest]
    fits = [_quick(fitter, frame, wide, guess, LOOSE) for guess in guesses]
    found = []
    for fit in sorted(filter(is_possible, fits), key=rate, reverse=True)[:3]:
        if fit.evidence() > 0.25:
            local = look.blended(fitter.colors(frame, fit.pose), 0.0, 0.8)
            fit = _best(fitter, frame, local, [Guess(fit.pose), *turned(fit.pose, 0.25)], LOOSE)
            # Where no marks say otherwise, a symmetric object has turned as little as it can.
            rough = (
                fit.pose
                if fit.support[3] > 0.45
                else nearest_equivalent(fitter.mesh, fit.pose, pose)
            )
            fit = fitter.fit(frame, local, rough, LOOSE, FINE + FINE[1:])
            found.append((examined(fitter, frame, fit), local))
    return max(
        (pair for pair in found if is_possible(pair[0])),
        key=lambda pair: rate(pair[0]),
        default=None,
    )


def adapted(fitter: Fitter, frame: Pixels, fit: Fit, look: Look) -> tuple[Fit, Look]:
    """A find, fitted again by its own colors: a new side or a new light has new shades."""
    look = look.blended(fitter.colors(frame, fit.pose), 0.5, 0.5).unmarked()
    return examined(fitter, frame, fitter.fit(frame, look, fit.pose, LOOSE, FINE)), look


def _stride(fitter: Fitter, pose: Floats) -> int:
    return min(max(2, round(fitter.size(pose) / 12)), 16)


def _quick(fitter: Fitter, frame: Pixels, look: Look, guess: Guess, prior: Floats) -> Fit:
    return fitter.fit(frame, look, guess.pose, prior, COARSE + FINE[:1], viewpoint=guess.viewpoint)


def _best(fitter: Fitter, frame: Pixels, look: Look, guesses: list[Guess], prior: Floats) -> Fit:
    """The first guess keeps its place unless another is clearly better."""
    first, *others = (_quick(fitter, frame, look, guess, prior) for guess in guesses)
    best = max(others, key=Fit.evidence)
    return best if best.evidence() > first.evidence() + 0.02 else first


def _placed(pose: Floats, position: Floats) -> Floats:
    return moved(pose, np.append(position - pose[:3, 3], np.zeros(3)))


def _near(
    fitter: Fitter, positions: Floats, shape: tuple[int, ...], stride: int, radii: float
) -> Bools:
    """The cells within about `radii` of a position."""
    cells = fitter.camera.project(positions) / stride
    reach = radii * fitter.focal / positions[:, 2:].clip(1) / stride
    squares = np.hstack([cells - reach, cells + reach + 1])[:: len(cells) // 200 + 1]
    near = np.zeros(shape, bool)
    for left, top, right, bottom in np.nan_to_num(squares).clip(0, 1e6).astype(int).tolist():
        near[top:bottom, left:right] = True
    return near


def _is_allowed(fitter: Fitter, pose: Floats, allowed: Bools, stride: int) -> bool:
    cell = np.nan_to_num(fitter.camera.project(pose[:3, 3])[0, ::-1] / stride)
    return bool(allowed[tuple(cell.clip(0, np.subtract(allowed.shape, 1)).astype(int))])


def _shifted(
    fitter: Fitter, frame: Pixels, pose: Floats, votes: Floats32, stride: int, allowed: Bools
) -> list[Guess]:
    """The pose, moved across the frame to where its outline best parts the votes."""
    middle = fitter.camera.rays([frame[1] / 2, frame[2] / 2])[0] * max(pose[2, 3], 1.0)
    points = fitter.viewpoint(pose).contour[:48]
    lines = project_lines(points, _placed(pose, middle), fitter.camera._lens, frame)
    seen = lines[:, SCALE] > 0
    if not seen.any():
        return []
    lines, depth = lines[seen], np.minimum(points[seen, INSIDE] / 2, 0.15)
    place = lines[:, [U, V]] - [frame[1] / 2, frame[2] / 2]
    normal = lines[:, [NU, NV]] * lines[:, [SCALE]]
    shifts = np.vstack([place - depth[:, None] * normal, place + 0.15 * normal]) / stride
    signs = np.repeat([0.5, -0.5], len(lines)) / len(lines)
    scores = correlate(votes, np.ascontiguousarray(np.rint(shifts), np.int64), signs)
    scores[~allowed] = -1
    cells = peaks(scores, 3, max(2, int(fitter.size(pose) / stride / 3)), 0.1)
    rays = fitter.camera.rays(np.multiply(cells, stride))
    return [Guess(_placed(pose, ray * middle[2])) for ray in rays]
