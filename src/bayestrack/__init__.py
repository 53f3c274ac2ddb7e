"""Bayesian tracking and estimation. Each part is imported when it is first used."""

__version__ = "0.1.0"
