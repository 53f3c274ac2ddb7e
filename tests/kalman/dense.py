"""The naive twin: one joint Gaussian of all states and observations, conditioned in 200 digits."""

import decimal
import math
from types import SimpleNamespace

import numpy as np

from bayestrack import kalman

KAPPA = decimal.Decimal(10) ** 60
exact = np.vectorize(lambda value: decimal.Decimal(float(value)), otypes=[object])


def entry(values, ndim, t):
    return exact(values[t] if values.ndim > ndim else values)


def joint(model, n_steps, controls):
    """Mean and covariance of (x[0], y[0], x[1], y[1], ...)."""
    n, m = model.n_states, model.n_observed
    size = n_steps * (n + m)
    mean, cov = exact(np.zeros(size)), exact(np.zeros((size, size)))

    def append(first, parent, matrix, offset, noise):
        new = slice(first, first + len(matrix))
        mean[new] = matrix @ mean[parent] + offset
        cov[new, :first] = matrix @ cov[parent, :first]
        cov[:first, new] = cov[new, :first].T
        cov[new, new] = cov[new, parent] @ matrix.T + noise

    known = ~model.diffuse
    mean[:n] = exact(model.initial_mean)
    cov[:n, :n] = exact(model.initial_cov * np.outer(known, known))
    cov[:n, :n] += KAPPA * exact(np.diag(model.diffuse))
    for t in range(n_steps):
        first = t * (n + m)
        if t:
            push = (
                0 if model.transition_offset is None else entry(model.transition_offset, 1, t - 1)
            )
            if controls is not None:
                push = push + entry(model.control, 2, t - 1) @ exact(controls[t - 1])
            matrix, noise = entry(model.transition, 2, t - 1), entry(model.transition_cov, 2, t - 1)
            append(first, slice(first - n - m, first - m), matrix, push, noise)
        offset = 0 if model.observation_offset is None else entry(model.observation_offset, 1, t)
        matrix, noise = entry(model.observation, 2, t), entry(model.observation_cov, 2, t)
        append(first + n, slice(first, first + n), matrix, offset, noise)
    return mean, cov


def condition(model, y, controls=None):
    """mean[s, t] and cov[s, t] describe x[t] given y[:s + 1]."""
    n, m = model.n_states, model.n_observed
    y = np.reshape(y, (-1, m))
    starts = np.arange(len(y)) * (n + m)
    means, covs, log_likelihood = [], [], 0.0
    with decimal.localcontext(prec=200):
        mean, cov = joint(model, len(y), controls)
        for start, row in zip(starts, y, strict=True):
            for i, value in enumerate(row, start + n):
                variance = cov[i, i]
                if math.isnan(value) or variance < 1e-90:
                    continue
                error, gain = decimal.Decimal(float(value)) - mean[i], cov[i] / variance
                mean, cov = mean + gain * error, cov - np.outer(gain, cov[i])
                scale = variance / KAPPA if variance > 1e35 else variance
                log_likelihood -= (
                    math.log(math.tau * float(scale)) + float(error**2 / variance)
                ) / 2
            means.append([mean[first : first + n] for first in starts])
            covs.append([cov[first : first + n, first : first + n] for first in starts])
    return SimpleNamespace(
        mean=np.array(means, float), cov=np.array(covs, float), log_likelihood=log_likelihood
    )


def assert_matches(result, truth, lag, tolerance=1e-9):
    """Errors count against each component's own deviation, so small ones cannot hide."""
    steps = np.arange(len(truth.mean))
    given = np.minimum(steps + lag, steps[-1]), steps
    mean, cov = truth.mean[given], truth.cov[given]
    std = np.sqrt(abs(np.diagonal(cov, axis1=1, axis2=2)))
    known = std < 1e17
    assert (np.isfinite(result.std) == known).all()
    floor = 1e-3 * std[known].max(initial=0) * (std < 1e-30) + 1e-6 * (1 + abs(mean))
    scale = np.where(known, std + floor, 1)
    assert (abs(result.mean - mean) / (scale + abs(mean)))[known].max(initial=0) < tolerance
    errors = abs(result.cov - cov) / (scale[:, :, None] * scale[:, None, :])
    assert errors[known[:, :, None] & known[:, None, :]].max(initial=0) < tolerance
    assert math.isclose(result.log_likelihood, truth.log_likelihood, rel_tol=1e-7, abs_tol=1e-7)


def random_model(rng, n, m, n_steps=None, *, singular=False, **changes):
    """With `n_steps`, each matrix may vary with time. Products of eighths keep ranks exact."""

    def matrix(rows, columns, entries):
        stack = (entries,) if entries and rng.random() < 0.6 else ()
        return rng.integers(-8, 9, (*stack, rows, columns)) / 8

    def cov(size, entries):
        factor = matrix(size, rng.integers(size + 1) if singular else size, entries)
        return factor @ factor.swapaxes(-1, -2) + (0 if singular else np.eye(size) / 4)

    moves = n_steps and n_steps - 1
    arguments = {
        "transition": matrix(n, n, moves) / (1 + n // 4),
        "transition_cov": cov(n, moves),
        "transition_offset": matrix(n, 1, moves)[..., 0],
        "observation": matrix(m, n, n_steps),
        "observation_cov": cov(m, n_steps),
        "observation_offset": matrix(m, 1, n_steps)[..., 0],
        "initial_mean": rng.normal(size=n),
        "initial_cov": cov(n, None),
    }
    return kalman.LinearGaussian(**arguments | changes)


def observe(model, n_steps, rng, missing=0.25, **inputs):
    y = kalman.simulate(model, n_steps, rng=rng, **inputs).observations
    y[rng.random(y.shape) < missing] = np.nan
    return y


def plain(n=1, **changes):
    """Every matrix is the identity unless it is given."""
    names = "transition", "transition_cov", "observation", "observation_cov", "initial_cov"
    return kalman.LinearGaussian(**dict.fromkeys(names, np.eye(n)) | changes)
