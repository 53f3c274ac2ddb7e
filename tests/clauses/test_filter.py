"""The filter, against the Kalman filter and an HMM's forward pass."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from bayestrack import clauses, kalman
from tests.clauses.close import assert_near
from tests.clauses.programs import BOOTSTRAP_OBJECTS, LEVEL, PROPOSED_OBJECTS

HMM = """
row(a, [0.8:a, 0.15:b, 0.05:c]). row(b, [0.1:a, 0.6:b, 0.3:c]). row(c, [0.3:a, 0.2:b, 0.5:c]).
s:0 ~ uniform([a,b,c]).
s:t+1 ~ finite(Row) := s:t ~= S, row(S,Row).
observation(lit):t+1 ~ bool(P) := s:t+1 ~= S, member(S-P, [a-0.9, b-0.5, c-0.1]).
"""


def test_a_random_walk_with_actions_and_gaps_follows_the_kalman_filter():
    belief = clauses.parse(LEVEL).filter(20_000, rng=0)
    mean, variance, log_likelihood = 0.0, 1.0, 0.0
    for y, poured in [(0.4, 0), (1.1, 1), (None, 0), (np.nan, 0.5), (2.2, 0), (1.0, -1)] * 3:
        belief.step({"gauge": y}, [f"pour({poured})"] * bool(poured))
        mean, variance = mean + poured, variance + 0.1
        if y is not None and not np.isnan(y):
            log_likelihood += stats.norm.logpdf(y, mean, (variance + 0.5) ** 0.5)
            gain = variance / (variance + 0.5)
            mean, variance = mean + gain * (y - mean), (1 - gain) * variance
        estimate = belief.expectation("level:t")
        assert_near(estimate, mean)
        assert estimate.variance == pytest.approx(variance, rel=0.1)
    assert belief.log_likelihood == pytest.approx(log_likelihood, abs=0.2)
    assert_near(
        belief.probability("level:t+1 ~= L, L > 1"), stats.norm.sf(1, mean, (variance + 0.1) ** 0.5)
    )
    assert belief.weights @ belief.particles("level:t") == pytest.approx(estimate.value)
    gain = variance / (variance + 0.6)
    assert_near(
        belief.expectation("level:t", given="observation(gauge):t+1 ~= 2"), mean + gain * (2 - mean)
    )


def test_standard_errors_allow_for_resampling():
    values, errors = [], []
    program = clauses.parse(LEVEL.replace("0.1", "0.005"))
    for seed in range(60):
        belief = program.filter(1000, rng=seed)
        for y in [0.0, 1.0, 1.5, 1.0, 2.0, 1.5]:
            belief.step({"gauge": y})
        estimate = belief.expectation("level:t")
        values.append(estimate.value)
        errors.append(estimate.standard_error)
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.35)


def test_an_hmm_follows_the_forward_pass():
    transition = np.array([[0.8, 0.15, 0.05], [0.1, 0.6, 0.3], [0.3, 0.2, 0.5]])
    chance, forward = np.array([0.9, 0.5, 0.1]), np.full(3, 1 / 3)
    belief = clauses.parse(HMM).filter(20_000, rng=0)
    for lit in np.random.default_rng(0).random(15) < 0.5:
        belief.step({"lit": lit})
        forward = forward @ transition * (chance if lit else 1 - chance)
        forward /= forward.sum()
        answers = belief.answers("s:t ~= S")
        for state, exact in zip("abc", forward, strict=True):
            assert_near(answers[state], exact)
    assert set(belief.particles("s:t")) == set("abc")


@pytest.mark.parametrize(
    "text", [BOOTSTRAP_OBJECTS, PROPOSED_OBJECTS], ids=["bootstrap", "proposed"]
)
def test_objects_are_born_when_observed_and_follow_the_kalman_filter(text):
    y = np.random.default_rng(1).normal(0, 0.3, (5, 3)) + np.arange(5)[:, None] * 0.2
    y[3] = np.nan
    belief = clauses.parse(text).filter(40_000, rng=0)
    belief.step(dt=0.5)
    assert not belief.answers("object(I):t ~= _")
    for step, position in enumerate(y):
        belief.step({"object(7)": position if step else list(position)}, dt=0.5)
    model = kalman.LinearGaussian(
        transition=[[1, 0.5], [0, 1]],
        transition_cov=0.5 * np.array([[0.5**3 / 3, 0.5**2 / 2], [0.5**2 / 2, 0.5]]),
        observation=[[1, 0]],
        observation_cov=[[0.25]],
        initial_mean=[0, 0],
        initial_cov=np.diag([1e9, 1]),
    )
    exact = np.concatenate([kalman.filter(model, y[:, [axis]]).mean[-1] for axis in range(3)])
    assert_near(belief.expectation("object(7):t"), exact)
    assert belief.particles("object(7):t").shape == (40_000, 6)


def test_part_of_an_observation_may_be_missing():
    belief = clauses.parse(
        "x:t+1 ~ gaussian(0,1). observation(y):t+1 ~ gaussian([X,X],[1,0,0,1]) := x:t+1 ~= X."
    ).filter(20_000, rng=0)
    belief.step({"y": (np.nan, 2.0)})
    assert_near(belief.expectation("x:t"), 1)


def test_an_exact_observation_is_solved_for_the_state():
    belief = clauses.parse(
        """wide ~ bool(0.5).
        x:t+1 ~ gaussian(0,V) := (wide ~= true -> V = 4 ; V = 1).
        observation(y):t+1 ~ val(2*X) := x:t+1 ~= X."""
    ).filter(20_000, rng=0)
    belief.step({"y": 2.0})
    wide, narrow = stats.norm.pdf(1, 0, [2, 1])
    assert_near(belief.probability("wide ~= true, x:t ~= 1"), wide / (wide + narrow))


def test_relations_are_state_and_nothing_persists_unasked():
    belief = clauses.parse(
        """alive(C):0 := member(C,[tom,kit]).  once:0 ~ val(1).
        alive(C):t+1 := alive(C):t, true(0.8).
        at(X):t+1 := sample(gaussian(0,1), X).
        lonely:t := \\+ alive(_):t.
        near(X):t+1 := at(Y):t+1, X > Y.
        observation(purr):t+1 ~ bool(0.9) := alive(tom):t+1.
        observation(purr):t+1 ~ bool(0.1)."""
    ).filter(20_000, rng=0)
    belief.step({"purr": False})
    tom = 0.08 / (0.08 + 0.18)
    belief.step()
    assert_near(belief.answers("alive(C):t")["tom"], tom * 0.8)
    assert_near(belief.probability("lonely:t"), (1 - tom * 0.8) * 0.36)
    assert_near(belief.probability("near(1):t"), stats.norm.cdf(1))
    assert belief.probability("once:t ~= _").value == 0


def test_a_family_without_end_is_worked_out_when_first_asked_for():
    program = clauses.parse(
        """x(_):0 ~ gaussian(0,1).
        x(I):t+1 ~ gaussian(X+D,1) := x(I):t ~= X, deltaT(D).
        observation(y(I)):t+1 ~ gaussian(X,1) := x(I):t+1 ~= X.
        wind:t+1 ~ gaussian(0,1).
        drift(_):0 ~ val(0).  drift(I):t+1 ~ val(D+W) := drift(I):t ~= D, wind:t+1 ~= W."""
    )
    belief = program.filter(20_000, rng=0)
    for dt in (1, 2, 3):
        belief.step(dt=dt)
    belief.step({"y(a)": 6}, dt=0)
    belief.step(dt=1)
    belief.step(dt=1)
    assert_near(belief.expectation("x(a):t"), 8)
    assert belief.expectation("x(a):t").variance == pytest.approx(5 / 6 + 2, rel=0.1)
    assert belief.expectation("x(b):t").variance == pytest.approx(7, rel=0.1)
    with pytest.raises(clauses.ClauseError, match="wind is needed for step 1"):
        belief.expectation("drift(a):t")


def test_the_step_gives_its_number_its_length_and_its_inputs():
    program = clauses.parse(
        """deltaT(0.2).  start ~ val(X) := x:0 ~= X.
        x:0 ~ val(X) := observation(first) ~= X, timestep(-1), action(begin).
        seen:t+1 ~ val((K,D,L,M)) := timestep(K), deltaT(D), findall(A, action(go(A)), L),
            findall(N-V, observation(tag(N)) ~= [V,_], M)."""
    )
    belief = program.filter(3, observations={"first": 7}, actions="begin")
    belief.step()
    assert list(belief.answers("seen:t ~= S")) == [(0, 0.2, (), ())]
    tags = {clauses.Compound("tag", name): (1, 2) for name in "abc"}
    belief.step(tags, ["go(1), go(2)", clauses.Compound("go", "Far away"), "wait"], dt=3)
    ((step, dt, gone, tagged),) = belief.answers("seen:t ~= S")
    assert (step, dt, gone, len(tagged)) == (1, 3, (1, 2, "Far away"), 3)
    assert belief.probability("start ~= 7").value == 1
    assert belief.n_steps == 2
    with pytest.raises(clauses.ClauseError, match="no longer keeps"):
        belief.probability("x:0 ~= 7")


def run(belief, readings=(0.1, 0.9, 0.4)):
    for y in readings:
        belief.step({"gauge": y})
    return belief.particles("level:t").tolist(), belief.weights.tolist()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"observations": {"gauge": "full"}}, clauses.EvidenceError, "gauge = full at step 4"),
        ({"observations": {"gauge": np.inf}}, clauses.EvidenceError, "no particle"),
        ({"observations": {"guage": 1}}, clauses.ClauseError, "did you mean gauge"),
        ({"observations": {"Gauge": 1}}, clauses.ClauseError, "small letter"),
        ({"observations": {"gauge": object()}}, TypeError, "expected a number"),
        ({"observations": {"gauge": 1, "observation(gauge)": 2}}, clauses.ClauseError, "two"),
        ({"observations": "gauge"}, clauses.ClauseError, "Name. ~= Value"),
        ({"observations": [0.4]}, TypeError, "string"),
        ({"observations": 0.4}, TypeError, "dict"),
        ({"actions": ["puor(1)"]}, clauses.ClauseError, "did you mean pour/1"),
        ({"actions": ["pour"]}, clauses.ClauseError, "did you mean pour/1"),
        ({"actions": ["pour(much)"]}, clauses.ClauseError, "<program>:3:.*not a number"),
        ({"actions": [1]}, TypeError, "string"),
        ({"actions": {"pour": 1}}, TypeError, "list"),
        ({"dt": -1}, ValueError, "at least 0"),
        ({"dt": "1"}, TypeError, "number"),
    ],
)
def test_a_failed_step_leaves_no_trace(arguments, error, message):
    failed, untouched = (clauses.parse(LEVEL).filter(200, rng=0) for _ in range(2))
    assert run(failed) == run(untouched)
    with pytest.raises(error, match=message):
        failed.step(**arguments)
    assert run(failed, ()) == run(untouched, ())
    assert run(failed) == run(untouched)


def test_queries_agree_with_one_another_and_change_nothing():
    text = LEVEL + "noisy:t ~ gaussian(L,1) := level:t ~= L."
    asked, unasked = (clauses.parse(text).filter(200, rng=0) for _ in range(2))
    table = asked.sample(["noisy:t", "level:t"])
    np.testing.assert_array_equal(table["noisy:t"], asked.particles("noisy:t"))
    assert run(asked) == run(unasked)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))]
)
def test_a_copy_goes_on_with_the_same_results(duplicate):
    long = (
        "log:0 ~ val(L) := numlist(1,3000,L). log:t+1 ~ val(L) := log:t ~= L. up:t+1 := true(0.5)."
    )
    belief = clauses.parse(LEVEL + HMM + long).filter(200, rng=0)
    run(belief)
    twin = duplicate(belief)
    assert run(twin) == run(belief)
    assert twin.probability("up:t, s:t ~= a") == belief.probability("up:t, s:t ~= a")


def test_memory_does_not_grow_with_the_steps():
    belief = clauses.parse(LEVEL + HMM + "up:t+1 := true(0.5).").filter(200, rng=0)
    run(belief)
    tracemalloc.start()
    sizes = []
    for _ in range(2):
        run(belief, [0.0, 1.0] * 150)
        sizes.append((tracemalloc.get_traced_memory()[0], len(pickle.dumps(belief))))
    tracemalloc.stop()
    assert sizes[1][0] < sizes[0][0] + 60_000
    assert sizes[1][1] < sizes[0][1] + 4000


def test_bad_filter_arguments():
    with pytest.raises(clauses.ClauseError, match="nothing to filter"):
        clauses.parse("x ~ val(1).").filter()
    program = clauses.parse(PROPOSED_OBJECTS)
    with pytest.raises(ValueError, match="n_particles"):
        program.filter(0)
    with pytest.raises(ValueError, match="resample_below"):
        program.filter(resample_below=2)
    with pytest.raises(clauses.ClauseError, match="one instance"):
        program.filter().particles("object(_):t")
    assert repr(program.filter(5)) == "<Belief: 5 particles after 0 steps, ess 5>"


def test_an_observed_range_may_be_empty_in_some_particles():
    belief = clauses.parse(
        "n:t+1 ~ uniform(0:2). observation(y):t+1 ~ uniform(1:N) := n:t+1 ~= N."
    ).filter(20_000, rng=0)
    belief.step({"y": 1})
    assert_near(belief.probability("n:t ~= 1"), 2 / 3)


def test_a_random_value_may_name_a_new_object():
    belief = clauses.parse(
        """next_id:t+1 ~ uniform(1:3).
        age(I):t+1 ~ val(A+1) := age(I):t ~= A.
        age(I):t+1 ~ val(0) := next_id:t+1 ~= I.
        mark(_):t+1 ~ bool(0.5).
        marked(I):t+1 ~ val(M) := mark(I):t+1 ~= M, age(I):t+1 ~= _."""
    ).filter(20_000, rng=0)
    for _ in range(3):
        belief.step()
    assert_near(belief.probability("age(2):t ~= 1"), 2 / 9)
    assert_near(belief.answers("marked(I):t ~= true")[1], (1 - 8 / 27) / 2)
    assert belief.probability("N = age(I), I = 1, N:t ~= 2").value == pytest.approx(1 / 3, abs=0.02)
