"""Stochastic volatility: filter it, smooth it, and learn how fast it changes."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

from bayestrack import particle_filter, plot


@dataclass
class Volatility:
    """The log-variance of a return is an autoregression."""

    sigma: float
    rho: float = 0.97

    def sample_initial(self, n, rng):
        return rng.normal(0, self.sigma / np.sqrt(1 - self.rho**2), n)

    def sample_transition(self, x, t, rng):
        return self.rho * x + self.sigma * rng.standard_normal(len(x))

    def log_likelihood(self, x, y, t):
        return -0.5 * (np.log(2 * np.pi) + x + y**2 * np.exp(-x))

    def log_transition(self, x_next, x, t):
        return -0.5 * ((x_next - self.rho * x) / self.sigma) ** 2


rng, model = np.random.default_rng(1), Volatility(0.3)
states = [model.sample_initial(1, rng)]
for t in range(1, 200):
    states.append(model.sample_transition(states[-1], t, rng))
truth = np.concatenate(states)
returns = np.exp(truth / 2) * rng.standard_normal(len(truth))

filtered = particle_filter.filter(model, returns, quantiles=[0.025, 0.975], rng=rng)
smoothed = particle_filter.smooth(model, returns, rng=rng)
chain = particle_filter.pmmh(
    lambda parameters: Volatility(*parameters),
    returns,
    start=[0.5],
    log_prior=lambda parameters: 0.0 if 0 < parameters[0] < 1 else -np.inf,
    n_samples=400,
    n_warmup=100,
    n_particles=100,
    rng=rng,
)
print(f"Log-likelihood {filtered.log_likelihood:.1f}")
print(f"sigma = {chain.samples.mean():.2f} ± {chain.samples.std():.2f} (truth 0.3)")

figure, (top, bottom) = plt.subplots(
    2, figsize=(9, 5), height_ratios=[1, 2], sharex=True, layout="constrained"
)
top.plot(returns, color="0.35", linewidth=0.8)
top.set(ylabel="Return (%)")
plot.estimate(filtered, truth=truth, label="Filtered", ax=bottom)
plot.estimate(smoothed, label="Smoothed", ax=bottom)
bottom.set(xlabel="Day", ylabel="Log-variance of the return")
bottom.legend(ncols=3)
figure.savefig("particle_volatility.png", dpi=100)
