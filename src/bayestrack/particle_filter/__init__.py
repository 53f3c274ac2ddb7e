"""Particle filters."""

from bayestrack.particle_filter._resampling import resample
from bayestrack.particle_filter._weights import (
    Reweighted,
    VanishedWeightsError,
    effective_sample_size,
    normalize,
    reweight,
)

__all__ = [
    "Reweighted",
    "VanishedWeightsError",
    "effective_sample_size",
    "normalize",
    "resample",
    "reweight",
]
