"""Particle filters beside the `particles` package, on stochastic volatility."""

import numpy as np
import pytest

from bayestrack import kalman, particle_filter

particles = pytest.importorskip("particles", reason="pip install --no-deps particles")

from particles import collectors, resampling, state_space_models  # noqa: E402

MU, RHO, SIGMA = -1.02, 0.9702, 0.178


class Volatility:
    def __init__(self, rho=RHO):
        self.rho = rho

    def sample_initial(self, n, rng):
        return rng.normal(MU, SIGMA / np.sqrt(1 - self.rho**2), n)

    def sample_transition(self, x, t, rng):
        return MU + self.rho * (x - MU) + SIGMA * rng.standard_normal(len(x))

    def log_likelihood(self, x, y, t):
        return -0.5 * (np.log(2 * np.pi) + x + y * y * np.exp(-x))

    def log_transition(self, x_next, x, t):
        return -0.5 * ((x_next - MU - self.rho * (x - MU)) / SIGMA) ** 2


def returns(n_steps):
    rng, model = np.random.default_rng(0), Volatility()
    x, y = model.sample_initial(1, rng), []
    for t in range(n_steps):
        x = model.sample_transition(x, t, rng)
        y.append(np.exp(x[0] / 2) * rng.standard_normal())
    return np.array(y)


def run_peer(y, n, kind=state_space_models.Bootstrap, **options):
    model = state_space_models.StochVol(mu=MU, rho=RHO, sigma=SIGMA)
    run = particles.SMC(fk=kind(ssm=model, data=y), N=n, **options)
    run.run()
    return run


@pytest.mark.parametrize("stepwise", [False, True])
@pytest.mark.parametrize(
    ("n", "n_steps", "target"), [(100, 500, 3), (1000, 500, 2.5), (100_000, 60, 2)]
)
def test_filter(race, n, n_steps, target, stepwise):
    y = returns(n_steps)

    def one_at_a_time():
        live = particle_filter.ParticleFilter(Volatility(), n, rng=0)
        for value in y:
            live.step(value)

    race(
        f"`{'ParticleFilter.step' if stepwise else 'particle_filter.filter'}`, a step of "
        f"stochastic volatility, {n:,} particles; the peer computes no moments",
        one_at_a_time if stepwise else lambda: particle_filter.filter(Volatility(), y, n, rng=0),
        lambda: run_peer(y, n),
        "particles",
        at_least=target,
        per=n_steps,
    )


def test_auxiliary(race):
    y = returns(300)
    race(
        "The auxiliary filter, a step, 1,000 particles; ours looks ahead by a trial move",
        lambda: particle_filter.filter(Volatility(), y, 1000, method="auxiliary", rng=0),
        lambda: run_peer(y, 1000, state_space_models.AuxiliaryPF, collect=[collectors.Moments()]),
        "particles",
        per=300,
    )


@pytest.mark.parametrize("method", ["systematic", "stratified", "residual", "multinomial"])
@pytest.mark.parametrize("n", [800, 100_000])
def test_resample(race, method, n):
    rng = np.random.default_rng(0)
    # Many vectors, so that the processor cannot learn the branches of one.
    weights = rng.dirichlet(np.ones(n), 500_000 // n)
    race(
        f"`resample`, {method}, {n:,} particles",
        lambda: [particle_filter.resample(each, method, rng=rng)[0] for each in weights],
        lambda: [resampling.resampling(method, each)[0] for each in weights],
        "particles",
        per=len(weights),
    )


@pytest.mark.parametrize("n", [800, 100_000])
@pytest.mark.parametrize("name", ["reweight", "weighted_quantile"])
def test_parts(race, name, n):
    values = np.random.default_rng(0).normal(size=(200_000 // n, n))
    weights = particle_filter.normalize(values[0] / 2)
    ours, peer = {
        "reweight": (lambda x: particle_filter.reweight(None, x), resampling.Weights),
        "weighted_quantile": (
            lambda x: particle_filter.weighted_quantile(x, weights, [0.05, 0.95]),
            lambda x: resampling.wquantiles(weights, x, [0.05, 0.95]),
        ),
    }[name]
    race(
        f"`{name}`, {n:,} particles",
        lambda: [ours(each) for each in values],
        lambda: [peer(each) for each in values],
        "particles",
        per=len(values),
    )


def test_guided(race):
    model = kalman.constant_velocity(1.0, 0.01, initial_cov=np.eye(2)).discretize(1)
    y = kalman.simulate(model, 100, rng=0).observations
    race(
        "The guided filter on a `LinearGaussian` of two states, a step, 1,000 particles",
        lambda: particle_filter.filter(model, y, method="guided", rng=0),
        per=len(y),
    )


def test_smooth(race):
    y = returns(200)
    race(
        "`particle_filter.smooth`, a step, 1,000 particles and paths, 3 Metropolis moves",
        lambda: particle_filter.smooth(Volatility(), y, 1000, rng=0),
        lambda: run_peer(y, 1000, store_history=True).hist.backward_sampling_mcmc(1000, nsteps=3),
        "particles",
        per=200,
        rounds=3,
    )


def test_pmmh(race):
    y = returns(100)
    settings = {"n_samples": 49, "n_warmup": 0, "n_particles": 100, "step_size": 0.01, "rng": 0}
    race(
        "`pmmh`, an iteration on 100 steps, 100 particles; the peer only runs its filter",
        lambda: particle_filter.pmmh(
            lambda p: Volatility(*p), y, 0.5, log_prior=lambda p: 0, **settings
        ),
        lambda: [run_peer(y, 100).logLt for _ in range(50)],
        "particles",
        per=50,
        rounds=3,
    )
