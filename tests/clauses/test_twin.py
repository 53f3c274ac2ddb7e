"""Random programs against the one-world twin, and against ProbLog's exact inference."""

import random
from math import sqrt

import pytest

from bayestrack import clauses
from tests.clauses import twin


@pytest.mark.parametrize("seed", [*range(60), 386])
def test_random_programs_agree_with_the_twin(seed):
    maker = twin.Maker(random.Random(seed))
    layers = maker.program()
    program = clauses.parse(twin.source(layers))
    worlds = list(twin.worlds(layers))

    def exactly(*goals):
        return sum(p for p, world in worlds if all(list(twin.solve(g, {}, world)) for g in goals))

    for _ in range(4):
        query, given = (
            maker.body([]),
            maker.rng.choice([("and",), maker.body([]), maker.literal([], False)]),
        )
        if exactly(given) < 0.02:
            given = ("and",)
        exact = exactly(query, given) / exactly(given)
        estimate = program.probability(
            twin.text(query), twin.text(given), n_samples=10_000, rng=seed
        )
        error = max(estimate.standard_error, sqrt(abs(exact * (1 - exact)) / estimate.ess))
        assert abs(estimate.value - exact) <= 4.5 * error + 1e-9, (
            twin.text(query),
            twin.text(given),
        )


def graph(seed):
    rng = random.Random(seed)
    pairs = rng.sample([(a, b) for a in range(6) for b in range(6) if a != b], 12)
    return [(round(rng.uniform(0.2, 0.8), 2), f"edge({a},{b})", "true") for a, b in pairs]


PATHS = [(1, "path(A,B)", "edge(A,B)"), (1, "path(A,B)", "path(A,C), edge(C,B)")]
# (probability, head, body) for each clause, then the queries and the evidence
PROBLOG = {
    "alarm": (
        [
            (0.1, "burglary", "true"),
            (0.2, "quake", "true"),
            (0.9, "alarm", "burglary"),
            (0.4, "alarm", "quake, \\+ burglary"),
            (1, "person(P)", "(P = ann ; P = bob)"),
            (0.8, "calls(P)", "person(P), alarm"),
            (0.1, "calls(P)", "person(P), \\+ alarm"),
        ],
        ["burglary", "quake", "calls(bob)"],
        "calls(ann)",
    ),
    "smokers": (
        [
            *[(1, f"friend({a},{b})", "true") for a, b in [(1, 2), (2, 1), (2, 3), (3, 1), (3, 4)]],
            (0.3, "stress(P)", "between(1,4,P)"),
            (1, "smokes(P)", "stress(P)"),
            (0.4, "smokes(P)", "friend(P,Q), smokes(Q)"),
            (0.5, "asthma(P)", "smokes(P)"),
        ],
        ["smokes(1)", "smokes(4)", "asthma(3)"],
        "asthma(2)",
    ),
    **{
        f"graph {seed}": (
            [*graph(seed), *PATHS, (1, "cut_off", "\\+ path(0,5)"), (1, "loop", "path(A,A)")],
            ["path(0,3)", "path(2,2)", "cut_off"],
            "loop",
        )
        for seed in range(3)
    },
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", PROBLOG)
def test_agrees_with_problog(name):
    problog = pytest.importorskip("problog")
    rules, queries, given = PROBLOG[name]
    theirs = "".join(f"{f'{p}::' * (p < 1)}{head} :- {body}.\n" for p, head, body in rules)
    theirs += f"evidence({given})." + "".join(f" query({query})." for query in queries)
    exact = problog.get_evaluatable().create_from(problog.program.PrologString(theirs)).evaluate()
    program = clauses.parse("".join(f"{head} := {body}, true({p}).\n" for p, head, body in rules))
    for query, value in exact.items():
        estimate = program.probability(str(query), given, n_samples=30_000, rng=0)
        assert estimate.value == pytest.approx(value, abs=4.5 * estimate.standard_error + 1e-9)
