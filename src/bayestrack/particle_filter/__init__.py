r"""Particle filters and smoothers.

What is known of a hidden state is held as weighted samples, the *particles*. Each step moves them
by the model and multiplies each weight by the likelihood of the new observation. Weights grow
uneven, which the effective sample size measures. When it falls too low, the particles are
*resampled*: heavy ones are copied and light ones dropped. The mean of the weights' factors
estimates :math:`p(y_t \mid y_{0:t-1})`, and their product is an unbiased estimate of :math:`p(y)`.

A model is any object with the three methods of `Model`.
"""

from bayestrack.particle_filter._filtering import ParticleFilter, filter
from bayestrack.particle_filter._model import Model
from bayestrack.particle_filter._pmmh import Chain, pmmh
from bayestrack.particle_filter._quantiles import weighted_quantile
from bayestrack.particle_filter._resampling import resample
from bayestrack.particle_filter._results import Estimates, History, Smoothed, Step
from bayestrack.particle_filter._smoothing import smooth
from bayestrack.particle_filter._weights import (
    Reweighted,
    VanishedWeightsError,
    effective_sample_size,
    normalize,
    reweight,
)

__all__ = [
    "Chain",
    "Estimates",
    "History",
    "Model",
    "ParticleFilter",
    "Reweighted",
    "Smoothed",
    "Step",
    "VanishedWeightsError",
    "effective_sample_size",
    "filter",
    "normalize",
    "pmmh",
    "resample",
    "reweight",
    "smooth",
    "weighted_quantile",
]
