"""One robust, regularised Newton step from the lines of all cues."""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
from bayestrack.pose._lines import JACOBIAN, OFFSET, SCALE, STRENGTH, SUPPORT, VARIANCE

Cues = tuple[Floats, Floats, Floats, Floats]  # lines for color, contour, inner edges and texture

_ROUNDS = 3
_INDEPENDENCE = 0.15  # neighbouring lines err together, so each is worth only this much


@fast_kernel
def newton_step(
    cues: Cues,
    prior: Floats,
    offset: Floats,
    spin: Floats,
    spread: float,
    tolerance: float,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The step; then a fit's `information`, `anchored`, and `support`, `counts` and `exact`.

    The step minimises the lines' Geman-McClure loss plus the quadratic form `prior` of
    `offset + step`. Each cue's noise starts at `spread` pixels and is estimated as it goes.
    Only the last cue may act on the rotations that `spin` projects onto.
    """
    step, information, gradient = np.zeros(6), np.zeros((6, 6)), np.zeros(6)
    noise, tally = np.empty(4), np.zeros((3, 4))
    for cue in range(4):
        noise[cue] = spread * spread
    for cue in range(3 if spin[0, 0] + spin[1, 1] + spin[2, 2] > 0 else 0):
        lines = cues[cue]
        for i in range(len(lines)):
            x, y, z = lines[i, JACOBIAN + 3], lines[i, JACOBIAN + 4], lines[i, JACOBIAN + 5]
            for k in range(3):
                lines[i, JACOBIAN + 3 + k] -= spin[k, 0] * x + spin[k, 1] * y + spin[k, 2] * z
    for done in range(_ROUNDS + 1):
        if done < _ROUNDS:
            information, gradient = np.zeros((6, 6)), np.zeros(6)
        for cue in range(4):
            lines = cues[cue]
            if cue == 3 and done < _ROUNDS:
                anchored = information.copy()
            mass = squares = 1e-9
            for i in range(len(lines)):
                tally[1, cue] += done == _ROUNDS and lines[i, SCALE] > 0
                if lines[i, STRENGTH] <= 0:
                    continue
                residual = lines[i, OFFSET]
                for k in range(6):
                    residual -= lines[i, JACOBIAN + k] * step[k]
                if done == _ROUNDS:
                    slack = tolerance * (2.0 if cue == 0 else 1.0)
                    lines[i, SUPPORT] = lines[i, STRENGTH] / (1 + (residual / slack) ** 4)
                    tally[0, cue] += lines[i, SUPPORT]
                    tally[2, cue] += lines[i, STRENGTH] / (1 + (2.5 * residual / slack) ** 2)
                    continue
                variance = lines[i, VARIANCE] + noise[cue]
                weight = lines[i, STRENGTH] / (1 + residual * residual / (6 * variance)) ** 2
                mass, squares = mass + weight, squares + weight * residual * residual
                weight *= _INDEPENDENCE / variance
                for row in range(6):
                    weighted = weight * lines[i, JACOBIAN + row]
                    gradient[row] += weighted * lines[i, OFFSET]
                    for k in range(6):
                        information[row, k] += weighted * lines[i, JACOBIAN + k]
            tally[0, cue] /= max(tally[1, cue], 1.0)
            tally[2, cue] /= max(tally[1, cue], 1.0)
            if done:
                noise[cue] = (1.5 * squares + 2 * noise[cue]) / (mass + 2)
        if done < _ROUNDS:
            step = _solve(information, gradient, prior, offset)
    return step, information, anchored, tally


@fast_kernel
def _solve(information: Floats, gradient: Floats, prior: Floats, offset: Floats) -> Floats:
    total, pull, step = np.empty((6, 6)), np.empty(6), np.zeros(6)
    for row in range(6):
        pull[row] = gradient[row]
        for k in range(6):
            total[row, k] = information[row, k] + prior[row, k]
            pull[row] -= prior[row, k] * offset[k]
    cov = inverse(total)
    for row in range(6):
        for k in range(6):
            step[row] += cov[row, k] * pull[k]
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
