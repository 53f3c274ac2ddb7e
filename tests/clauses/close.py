"""Comparing an estimate with an exact value."""

import numpy as np


def assert_near(estimate, exact, sigmas=4.5):
    """Within so many of its own standard errors, which must be small enough to mean something."""
    error = np.abs(np.asarray(estimate.value) - exact)
    assert np.all(error <= sigmas * estimate.standard_error + 1e-9), (estimate, exact)
    assert np.all(estimate.standard_error <= 0.03 * np.maximum(1, np.abs(exact))), estimate
