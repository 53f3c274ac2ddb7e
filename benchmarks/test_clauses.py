"""The clause engine beside the original's stated speeds, and beside the same models in NumPy."""

import gc
import pickle
import subprocess
import sys
import time

import numpy as np
import pytest

from bayestrack import clauses
from tests.clauses.programs import BOOTSTRAP_OBJECTS, LEVEL, PEOPLE, PROPOSED_OBJECTS, URN, WALK

STEPS = 20


def people_by_hand(n, rng):
    counts = rng.poisson(6, n)
    owners = np.repeat(np.arange(n), counts)
    left = np.zeros(n, bool)
    left[owners[rng.uniform(1, 10, len(owners)) < 2]] = True
    return left.mean()


def walk_by_hand(n, rng):
    x = np.zeros(n)
    for _ in range(11):
        x += rng.standard_normal(n)
    return (x > 3).mean()


def urn_by_hand(n, rng):
    return (rng.integers(1, rng.integers(1, 11, n) + 1) == 1).mean()


# program, query, the original's samples a second, the same in NumPy
STATIC = {
    "`left`, an open universe": (PEOPLE, "left", 170_000, people_by_hand),
    "`far`, a chain of 11 Gaussians": (WALK, "far", 88_000, walk_by_hand),
    "`d(1) ~= 1`, a list of random length": (URN, "d(1) ~= 1", 345_000, urn_by_hand),
}


@pytest.mark.parametrize("n", [10_000, 100_000, 1_000_000])
@pytest.mark.parametrize("name", STATIC)
def test_static(race, figure, name, n):
    text, query, original, by_hand = STATIC[name]
    program, rng = clauses.parse(text), np.random.default_rng(0)
    seconds, _ = race(
        f"{name}, {n:,} samples",
        lambda: program.probability(query, n_samples=n, rng=rng),
        lambda: by_hand(n, rng),
        "NumPy by hand",
        at_least=1 / 3,
        rounds=min(50, 5_000_000 // n),
    )
    if n == 100_000:
        against_original(figure, name, n / seconds, "samples", original, 20)


def alarm_by_hand(n, rng):
    burglary, quake = rng.random(n) < 0.1, rng.random(n) < 0.2
    alarm = rng.random(n) < np.where(burglary, 0.9, np.where(quake, 0.3, 0.01))
    weights = np.where(alarm, 0.9, 0.05)
    return weights @ burglary / weights.sum()


def regression_by_hand(n, rng):
    slope, level = rng.normal(0, 2, (2, n))
    logs = -0.5 * sum((x / 10 - slope * x / 30 - level) ** 2 for x in range(30))
    weights = np.exp(logs - logs.max())
    return weights @ (slope > 2) / weights.sum()


EDGES = [(a, b) for a in range(8) for b in range(a + 1, min(a + 4, 8))]


def path_by_hand(n, rng):
    reached = np.zeros((8, n), bool)
    reached[0] = True
    for a, b in EDGES:
        reached[b] |= reached[a] & (rng.random(n) < 0.5)
    return reached[7].mean()


def heads_by_hand(n, rng):
    return ((rng.random((20, n)) < 0.3).sum(axis=0) > 7).mean()


# program, query, evidence, the same in NumPy
EVERYDAY = {
    "A network of four variables, with evidence": (
        """b ~ bool(0.1). q ~ bool(0.2).
        a ~ bool(0.9) := b ~= true. a ~ bool(0.3) := q ~= true. a ~ bool(0.01).
        call ~ bool(0.9) := a ~= true. call ~ bool(0.05).""",
        "b ~= true",
        "call ~= true",
        alarm_by_hand,
    ),
    "A line through 30 points": (
        "a ~ gaussian(0,4). b ~ gaussian(0,4). y(X) ~ gaussian(~=(a)*X/30 + ~=(b), 1).",
        "a ~= A, A > 2",
        "forall(between(0,29,X), (Y is X/10, y(X) ~= Y))",
        regression_by_hand,
    ),
    "A path over 18 uncertain edges": (
        "".join(f"edge({a},{b}) := true(0.5). " for a, b in EDGES)
        + "path(A,B) := edge(A,B). path(A,B) := edge(A,C), path(C,B).",
        "path(0,7)",
        None,
        path_by_hand,
    ),
    "The heads among 20 coins, by `findall`": (
        "coin(_) ~ bool(0.3).",
        "findall(I, (between(1,20,I), coin(I) ~= true), L), length(L,N), N > 7",
        None,
        heads_by_hand,
    ),
    "The heads among 20 coins, by a `:-` recursion that branches": (
        "h(0,0). h(N,S) :- N > 0, M is N-1, (true(0.3) -> h(M,T), S is T+1 ; h(M,S)).",
        "h(20,S), S > 7",
        None,
        heads_by_hand,
    ),
}


@pytest.mark.parametrize("n", [10_000, 100_000])
@pytest.mark.parametrize("name", EVERYDAY)
def test_everyday(race, name, n):
    text, query, given, by_hand = EVERYDAY[name]
    program, rng = clauses.parse(text), np.random.default_rng(0)
    estimate = program.probability(query, given, n_samples=n, rng=rng)
    assert estimate.value == pytest.approx(by_hand(n, rng), abs=7 * estimate.standard_error)
    race(
        f"{name}, {n:,} samples",
        lambda: program.probability(query, given, n_samples=n, rng=rng),
        lambda: by_hand(n, rng),
        "NumPy by hand",
    )


def against_original(figure, what, rate, unit, original, at_least):
    figure(
        f"{what}, beside the original's stated {original:,} {unit} a second",
        f"{rate:,.0f} a second, {rate / original:.0f}x",
        f"at least {at_least}x",
        rate >= at_least * original,
    )


class ByHand:
    """A particle filter in NumPy, resampled as the clause filter is."""

    def __init__(self, state):
        self.state, self.rng = state, np.random.default_rng(0)
        self.log_weights = np.zeros(state.shape[-1])

    def weigh(self, log_likelihoods):
        n = len(log_likelihoods)
        self.log_weights += log_likelihoods
        weights = np.exp(self.log_weights - self.log_weights.max())
        weights /= weights.sum()
        if 1 / (weights @ weights) < 0.9 * n:
            chosen = weights.cumsum().searchsorted((np.arange(n) + self.rng.random()) / n)
            self.state = self.state.take(chosen, axis=-1, mode="clip")
            self.log_weights[:] = 0

    def level(self, y):
        self.state += 0.1**0.5 * self.rng.standard_normal(len(self.state))
        self.weigh(-((y - self.state) ** 2))

    def objects(self, y, proposed):
        """The state has shape (objects x axes, 2, particles)."""
        noise = 0.5 * np.array([[1 / 3, 1 / 2], [1 / 2, 1]])
        self.state[:, 0] += self.state[:, 1]
        if proposed:
            error, spread = y.reshape(-1, 1) - self.state[:, 0], noise[0, 0] + 0.25
            self.state += (noise[0] / spread)[:, None] * error[:, None]
            noise = noise - np.outer(noise[0], noise[0]) / spread
        self.state += np.linalg.cholesky(noise) @ self.rng.standard_normal(self.state.shape)
        if not proposed:
            error, spread = y.reshape(-1, 1) - self.state[:, 0], 0.25
        self.weigh((error * error).sum(axis=0) * (-0.5 / spread))


def level_run(n, steps=STEPS):
    belief = clauses.parse(LEVEL).filter(n, rng=0)
    readings = np.random.default_rng(0).normal(0, 0.8, steps).tolist()
    return belief, readings, lambda: [belief.step({"gauge": y}) for y in readings]


@pytest.mark.parametrize("n", [2_000, 10_000, 100_000])
def test_random_walk(race, figure, n):
    (_, readings, ours), hand = level_run(n), ByHand(np.zeros(n))
    what = f"Filter step, 1-D random walk, {n:,} particles"
    seconds, _ = race(
        what,
        ours,
        lambda: [hand.level(y) for y in readings],
        "NumPy by hand",
        at_least=1 / 3 if n >= 10_000 else None,
        per=STEPS,
    )
    if n == 2_000:
        against_original(figure, what, n / seconds, "particle-steps", 80_000, 30)


def objects_run(text, count, n, steps):
    belief = clauses.parse(text).filter(n, rng=0)
    readings = np.random.default_rng(0).normal(0, 0.5, (steps, count, 3))
    given = [{f"object({k})": tuple(y) for k, y in enumerate(step)} for step in readings.tolist()]
    return readings, lambda: [belief.step(observations, dt=1) for observations in given]


@pytest.mark.parametrize("n", [500, 10_000])
@pytest.mark.parametrize("proposed", [False, True])
@pytest.mark.parametrize(("count", "original"), [(1, 23_000), (3, 8_300), (10, 2_900)])
def test_objects(race, figure, count, original, proposed, n):
    steps = STEPS if n == 500 else 5
    readings, ours = objects_run(
        PROPOSED_OBJECTS if proposed else BOOTSTRAP_OBJECTS, count, n, steps
    )
    hand = ByHand(np.zeros((3 * count, 2, n)))
    proposal = "optimal proposal" if proposed else "bootstrap"
    what = f"Filter step, {count} x 6-D Gaussian state, {proposal}, {n:,} particles"
    seconds, _ = race(
        what,
        ours,
        lambda: [hand.objects(y, proposed) for y in readings],
        "NumPy by hand",
        at_least=1 / 3 if n >= 10_000 else None,
        per=steps,
    )
    if n == 500:
        against_original(figure, what, n / seconds, "particle-steps", original, 30)


def best(run, rounds=2):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def chain(length):
    program = clauses.parse(WALK)
    return lambda: program.probability(f"x({length}) ~= X, X > 0", n_samples=2000, rng=0)


def facts(count):
    text = "".join(f"edge({k},{k + 1}). " for k in range(count))
    text += (
        "on(_) ~ bool(0.9999). reach(0) := true. reach(B) := edge(A,B), on(A) ~= true, reach(A)."
    )
    return lambda: clauses.parse(text).probability(f"reach({count})", n_samples=1000, rng=0)


@pytest.mark.parametrize(
    ("what", "make", "small"),
    [
        ("particles, random walk", lambda n: level_run(n)[2], 10_000),
        ("steps, random walk with 1,000 particles", lambda n: level_run(1000, n)[2], 100),
        ("objects, 500 particles", lambda n: objects_run(PROPOSED_OBJECTS, n, 500, 4)[1], 10),
        ("variables in a chain, 2,000 samples", chain, 100),
        ("facts, read and followed, 1,000 samples", facts, 300),
    ],
)
def test_scaling(figure, what, make, small):
    gc.collect()
    gc.freeze()  # or only the large run would pay for a sweep over pytest's own objects
    large_run, small_run = make(10 * small), make(small)
    large, little = np.min([(best(large_run), best(small_run)) for _ in range(3)], axis=0)
    gc.unfreeze()
    ratio, is_target = large / little, make not in (chain, facts)
    figure(
        f"From {small:,} to {10 * small:,} {what}",
        f"{ratio:.1f}x the time",
        "about 10x" if is_target else "",
        ratio < 14 if is_target else None,
    )


def test_memory(figure):
    belief, _, run = level_run(1000, 100)
    run()
    early = len(pickle.dumps(belief))
    for _ in range(30):
        run()
    late = len(pickle.dumps(belief))
    figure(
        "Pickled size of a 1,000-particle belief after 100 and 3,100 steps",
        f"{early / 1000:.0f} kB, {late / 1000:.0f} kB",
        "no growth",
        late < 1.3 * early,
    )


@pytest.mark.parametrize(
    ("what", "ask"),
    [
        ("Reading the three static programs", lambda _: clauses.parse(PEOPLE + WALK + URN)),
        ("`answers` of `d(1) ~= D`, 100,000 samples", lambda p: p.answers("d(1) ~= D", rng=0)),
        (
            "`expectation` of `x(5)` given `x(10)`, 100,000 samples",
            lambda p: p.expectation("x(5)", given="x(10) ~= 2", rng=0),
        ),
        ("`density` of `x(10) ~= 2`, 100,000 samples", lambda p: p.density("x(10) ~= 2", rng=0)),
        ("`sample` of `n` and `pos(_)`, 10,000 rows", lambda p: p.sample(["n", "pos(_)"], rng=0)),
    ],
)
def test_queries(race, what, ask):
    program = clauses.parse(PEOPLE + WALK + URN)
    race(what, lambda: ask(program))


def test_belief_query(race):
    belief, _, run = level_run(10_000)
    run()
    race(
        "`Belief.probability`, 10,000 particles", lambda: belief.probability("level:t ~= L, L > 1")
    )


def test_command(race, tmp_path):
    (tmp_path / "people.pl").write_text(PEOPLE)
    command = [sys.executable, "-m", "bayestrack", "query", tmp_path / "people.pl", "left"]
    race(
        "`bayestrack query` of `left` in a new process, 100,000 samples",
        lambda: subprocess.run(command, check=True, capture_output=True),
        rounds=3,
    )
