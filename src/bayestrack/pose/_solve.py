"""One robust, regularised Newton step from the lines of all cues."""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
from bayestrack.pose._lines import JACOBIAN, OFFSET, SCALE, STRENGTH, SUPPORT, VARIANCE

Cues = tuple[Floats, Floats, Floats, Floats]  # lines for color, contour, inner edges and texture

_ROUNDS = 3
_WEIGHT = 9
_INDEPENDENCE = 0.15  # neighbouring lines err together, so each is worth only this much


@fast_kernel
def newton_step(
    cues: Cues,
    prior: Floats,
    offset: Floats,
    spin: Floats,
    spread: float,
    tolerance: float,
) -> tuple[Floats, Floats, Floats]:
    """The step; the normal equations without and with the marks; and the tallies of a `Fit`.

    The step minimises the lines' Geman-McClure loss plus the quadratic form `prior` of
    `offset + step`. Each cue's noise starts at `spread` pixels and is estimated as it goes.
    Only the last cue may act on the rotations that `spin` projects onto.
    """
    step, noise, tally = np.zeros(6), np.empty(4), np.zeros((3, 4))
    for cue in range(4):
        noise[cue] = spread * spread
    for cue in range(3 if spin[0, 0] + spin[1, 1] + spin[2, 2] > 0 else 0):
        lines = cues[cue]
        for i in range(len(lines)):
            x, y, z = lines[i, JACOBIAN + 3], lines[i, JACOBIAN + 4], lines[i, JACOBIAN + 5]
            for k in range(3):
                lines[i, JACOBIAN + 3 + k] -= spin[k, 0] * x + spin[k, 1] * y + spin[k, 2] * z
    # The lines that found something, a column each, so that the sums below vectorise.
    found = np.empty((10, len(cues[0]) + len(cues[1]) + len(cues[2]) + len(cues[3])))
    n, ends, sums = 0, np.zeros(5, np.uint64), np.zeros((2, 6, 7))
    for cue in range(4):
        lines = cues[cue]
        for i in range(len(lines)):
            if lines[i, STRENGTH] > 0:
                for k in range(9):
                    found[k, n] = lines[i, JACOBIAN + k]
                n += 1
        ends[cue + 1] = n
    for done in range(_ROUNDS):
        for cue in range(4):
            estimate = _weigh(found, ends[cue], ends[cue + 1], step, noise[cue])
            noise[cue] = estimate if done else noise[cue]
        for row in range(6):
            for column in range(row, 7):
                total = 0.0
                for part in range(2):  # without the marks, then with them
                    for i in range(ends[3 * part], ends[3 + part]):
                        total += found[_WEIGHT, i] * found[row, i] * found[column, i]
                    sums[part, row, column] = total
                    if column < 6:
                        sums[part, column, row] = total
        step = _solve(sums[1], prior, offset)
    for cue in range(4):
        lines, slack = cues[cue], tolerance * (2.0 if cue == 0 else 1.0)
        support = count = exact = 0.0
        for i in range(len(lines)):
            residual = lines[i, OFFSET]
            for k in range(6):
                residual -= lines[i, JACOBIAN + k] * step[k]
            square = (residual / slack) ** 2
            lines[i, SUPPORT] = lines[i, STRENGTH] / (1 + square * square)
            support += lines[i, SUPPORT]
            count += lines[i, SCALE] > 0
            exact += lines[i, STRENGTH] / (1 + 6 * square)
        tally[0, cue], tally[1, cue], tally[2, cue] = (
            support / max(count, 1.0),
            count,
            exact / max(count, 1.0),
        )
    return step, sums, tally


@fast_kernel
def _weigh(found: Floats, first: int, last: int, step: Floats, noise: float) -> float:
    """Set the weights of one cue's lines, and estimate its noise anew."""
    x, y, z, a, b, c = step[0], step[1], step[2], step[3], step[4], step[5]
    mass = squares = 0.0
    for i in range(first, last):
        shift = found[0, i] * x + found[1, i] * y + found[2, i] * z
        turn = found[3, i] * a + found[4, i] * b + found[5, i] * c
        square = (found[OFFSET - JACOBIAN, i] - shift - turn) ** 2
        precision = 1 / (found[VARIANCE - JACOBIAN, i] + noise)
        weight = found[STRENGTH - JACOBIAN, i] / (1 + square * precision / 6) ** 2
        mass, squares = mass + weight, squares + weight * square
        found[_WEIGHT, i] = weight * precision * _INDEPENDENCE
    return (1.5 * squares + 2 * noise) / (mass + 2)


@fast_kernel
def _solve(equations: Floats, prior: Floats, offset: Floats) -> Floats:
    total, pull = np.empty((6, 6)), np.empty(6)
    for row in range(6):
        pull[row] = equations[row, 6]
        for k in range(6):
            total[row, k] = equations[row, k] + prior[row, k]
            pull[row] -= prior[row, k] * offset[k]
    lower = cholesky(total)
    step = solve_lower(lower, pull)
    for row in range(5, -1, -1):
        for k in range(row + 1, 6):
            step[row] -= lower[k, row] * step[k]
        step[row] /= lower[row, row]
    return step


# For six unknowns, a call to LAPACK costs several times what these loops do.


@fast_kernel
def cholesky(matrix: Floats) -> Floats:
    lower = np.zeros((len(matrix), len(matrix)))
    for row in range(len(matrix)):
        for column in range(row + 1):
            value = matrix[row, column]
            for k in range(column):
                value -= lower[row, k] * lower[column, k]
            lower[row, column] = (
                value / lower[column, column] if column < row else math.sqrt(max(value, 1e-12))
            )
    return lower


@fast_kernel
def solve_lower(lower: Floats, values: Floats) -> Floats:
    x = np.empty(len(values))
    for row in range(len(values)):
        x[row] = values[row]
        for k in range(row):
            x[row] -= lower[row, k] * x[k]
        x[row] /= lower[row, row]
    return x


@fast_kernel
def inverse(matrix: Floats) -> Floats:
    """Of a positive definite 6x6 matrix."""
    lower, unit, root, result = cholesky(matrix), np.zeros(6), np.empty((6, 6)), np.zeros((6, 6))
    for i in range(6):
        unit[i - 1], unit[i] = 0, 1
        column = solve_lower(lower, unit)
        for k in range(6):
            root[i, k] = column[k]
    for i in range(6):
        for j in range(6):
            for k in range(6):
                result[i, j] += root[i, k] * root[j, k]
    return result
