"""Every distribution's sampler and density, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from bayestrack import clauses, kalman
from tests.clauses.close import assert_near

COV = np.array([[2.0, 0.6], [0.6, 1.0]])
CONTINUOUS = {
    "gaussian(1, 4)": stats.norm(1, 2),
    "normal(1, 4)": stats.norm(1, 2),
    "gaussian([1], [4])": stats.norm(1, 2),
    "uniform(0, 10)": stats.uniform(0, 10),
    "contUniform(-1, 2)": stats.uniform(-1, 3),
    "contUniform([(-1, 2)])": stats.uniform(-1, 3),
    "beta(2, 5)": stats.beta(2, 5),
    "gamma(3, 2)": stats.gamma(3, scale=2),
    "invgamma(3, 2)": stats.invgamma(3, scale=2),
    "exponential(4)": stats.expon(scale=0.25),
    "student(5)": stats.t(5),
    "student(5, 1, 4)": stats.t(5, 1, 2),
    "gaussian_cutmax([0], [4], (1, 1))": stats.truncnorm(-np.inf, 0.5, scale=2),
    "gaussian_cutmin([0], [1], (2, 0.5))": stats.truncnorm(0.25, np.inf),
    "optimalProposal([0], [1], [1], [1], [2])": stats.norm(1, 0.5**0.5),
}
# The chances of 0, 1, 2 and 3.
DISCRETE = {
    "val(2)": [0, 0, 1, 0],
    "finite([0.2:0, 0.5:1, 0.1:1])": [0.2, 0.6, 0, 0],
    "finite([" + ", ".join(f"0.1:{k % 3}" for k in range(10)) + "])": [0.4, 0.3, 0.3, 0],
    "propfinite([2:0, 6:3])": [0.25, 0, 0, 0.75],
    "logfinite([log(0.3):0, log(0.7):1])": [0.3, 0.7, 0, 0],
    "uniform([1, 1, 2, x])": [0, 0.5, 0.25, 0],
    "uniform([])": [0, 0, 0, 0],
    "uniform(1:2)": [0, 0.5, 0.5, 0],
    "uniform(2:1)": [0, 0, 0, 0],
    "poisson(1.5)": stats.poisson.pmf(range(4), 1.5),
    "binomial(2, 0.3)": stats.binom.pmf(range(4), 2, 0.3),
    "sigmoid(1, 1)": [stats.logistic.cdf(-1), stats.logistic.cdf(1)],
    "gaussian(1, 0)": [0, 1, 0, 0],
    "uniform(2, 2)": [0, 0, 1, 0],
}
# A point, its density, the mean and the covariance.
VECTORS = {
    "gaussian([1,2], [2,0.6,0.6,1])": (
        "(0,1)",
        stats.multivariate_normal([1, 2], COV).pdf([0, 1]),
        [1, 2],
        COV,
    ),
    "gaussian([1,2], [[2,0.6],[0.6,1]])": (
        "[0,1]",
        stats.multivariate_normal([1, 2], COV).pdf([0, 1]),
        [1, 2],
        COV,
    ),
    "indepGaussians([([1],[2]), (2,3)])": (
        "(1,2)",
        1 / (2 * np.pi * 6**0.5),
        [1, 2],
        np.diag([2, 3]),
    ),
    "contUniform(0,2, 0,6)": ("(1,1)", 1 / 12, [1, 3], np.diag([1 / 3, 3])),
    "contUniform(0,1, 0,1, 0,6)": ("(1,1,7)", 0, [0.5, 0.5, 3], np.diag([1 / 12, 1 / 12, 3])),
    "uniform((0,0):(2,1))": ("(2,1)", 1 / 6, [1, 0.5], np.diag([2 / 3, 1 / 4])),
    "dirichlet([2,3])": (
        "[0.3,0.7]",
        stats.beta.pdf(0.3, 2, 3),
        [0.4, 0.6],
        [[0.04, -0.04], [-0.04, 0.04]],
    ),
    "gaussian_cutmin([0,0], [1,0,0,1], (1,0,0))": (
        "(1,0)",
        2 * stats.norm.pdf(1) * stats.norm.pdf(0),
        [(2 / np.pi) ** 0.5, 0],
        np.diag([1 - 2 / np.pi, 1]),
    ),
    "indepOptimalProposals([([0],[1],[1],[1],[2]), ([2],[1],[1],[1],[2])])": (
        "(1,2)",
        1 / np.pi,
        [1, 2],
        np.eye(2) / 2,
    ),
}


def programs(law):
    """With constant parameters, and with one that is an array over the samples."""
    yield clauses.parse(f"x ~ {law}.")
    place = next((i for i, letter in enumerate(law) if letter.isdigit()), None)
    if place is not None and law[place + 1] in ",)]":
        varied = f"{law[:place]}K{law[place + 1 :]}"
        yield clauses.parse(f"u ~ uniform(0,1). x ~ {varied} := u ~= U, K is {law[place]} + 0*U.")


@pytest.mark.parametrize("law", CONTINUOUS)
def test_continuous(law):
    exact = CONTINUOUS[law]
    for program in programs(law):
        assert stats.kstest(program.sample("x", rng=0)["x"], exact.cdf).pvalue > 1e-4
        for x in (-1.5, 0.3, 0.8, 7):
            assert program.density(f"x ~= {x}", n_samples=20).value == pytest.approx(exact.pdf(x))


@pytest.mark.parametrize("law", DISCRETE)
def test_discrete(law):
    for program in programs(law):
        for k, chance in enumerate(DISCRETE[law]):
            assert_near(program.probability(f"x ~= {k}", n_samples=10_000, rng=0), chance)
            assert program.density(f"x ~= {k}", n_samples=20).value == pytest.approx(chance)


@pytest.mark.parametrize("law", VECTORS)
def test_vectors(law):
    point, density, mean, cov = VECTORS[law]
    for program in programs(law):
        assert program.density(f"x ~= {point}", n_samples=20).value == pytest.approx(density)
        assert_near(program.expectation("x", n_samples=20_000, rng=0), mean)
        draws = program.sample("x", n_samples=20_000, rng=0).drop(columns="weight")
        np.testing.assert_allclose(draws.cov(), cov, atol=4.5 * np.max(cov) * (3 / 20_000) ** 0.5)


def test_a_clamped_gaussian_has_a_mass_at_its_limit_and_a_density_before_it():
    program = clauses.parse(
        "x ~ gaussian_cutmin(0,4,1). v ~ indepGaussians_cutmax([(0,1), (5,1)], [0, 99])."
    )
    assert_near(program.probability("x ~= 1", rng=0), stats.norm.cdf(0.5))
    assert_near(program.probability("v ~= [0,_]", rng=0), 0.5)
    for x, exact in [(1, stats.norm.cdf(0.5)), (2, stats.norm.pdf(2, 0, 2)), (0, 0)]:
        assert program.density(f"x ~= {x}", n_samples=9).value == pytest.approx(exact)


def test_a_singular_gaussian_can_be_drawn_but_not_weighed():
    program = clauses.parse("x ~ gaussian([0,1], [1,1,1,1]).")
    assert program.probability("x ~= (A,B), abs(B-A-1) < 1e-6", n_samples=99).value == 1
    with pytest.raises(clauses.ClauseError, match="singular"):
        program.density("x ~= (0,1)")


def test_a_range_may_be_empty_in_some_worlds():
    program = clauses.parse("n ~ uniform(0:2). x ~ uniform(1:N) := n ~= N.")
    assert_near(program.probability("x ~= _", rng=0), 2 / 3)
    assert_near(program.probability("n ~= 1", "x ~= 1", rng=0), 2 / 3)


def test_a_covariance_may_differ_between_worlds():
    program = clauses.parse("v ~ uniform([1,4]). x ~ gaussian([0,0], [V,1,1,2]) := v ~= V.")
    each = [stats.multivariate_normal([0, 0], [[v, 1], [1, 2]]).pdf([2, 1]) for v in (1, 4)]
    assert_near(program.probability("v ~= 1", "x ~= (2,1)", rng=0), each[0] / sum(each))
    assert_near(program.expectation("A*A", "x ~= (A,_)", rng=0), 2.5)


@pytest.mark.parametrize("noise", [0.5, 3])
def test_a_proposal_is_the_kalman_update_with_its_likelihood(noise):
    program = clauses.parse(
        """r ~ uniform([0.5, 3]).
        x ~ logIndepOptimalProposals([([1,2], [2,0.6,0.6,1], [1,-1], [R], [0.5])]) := r ~= R."""
    )
    exact = kalman.update([1, 2], COV, [0.5], observation=[[1, -1]], observation_cov=[[noise]])
    chosen = f"r ~= {noise}, x ~= [S,L]"
    assert_near(program.expectation("S", chosen, rng=0), exact.mean)
    assert program.expectation("L", chosen, rng=0).value == pytest.approx(exact.log_likelihood)


def test_wildcards_weigh_any_value_and_compete_with_densities():
    program = clauses.parse(
        """k ~ uniform([a,b,c,d,e]).
        y ~ val(_) := k ~= a.
        y ~ finite([2:_]) := k ~= b.
        y ~ logfinite([log(3):_]) := k ~= c.
        y ~ finite([0.9:f(_), 0.1:other]) := k ~= d.
        y ~ uniform(0, 0.25)."""
    )
    answers = program.answers("k ~= K", "y ~= 0.1", rng=0)
    assert list(answers) == ["e", "c", "b", "a"]
    assert_near(answers["b"], 0.2)
    assert_near(program.probability("k ~= d", "y ~= f(1)", rng=0), 0.9 / 6.9)


def test_a_wildcard_takes_over_where_no_option_is_met():
    program = clauses.parse("k ~ uniform([a,b]). y ~ finite([0.9:K, 0.1:_]) := k ~= K.")
    assert_near(program.probability("k ~= a", "y ~= a", rng=0), 0.9)
