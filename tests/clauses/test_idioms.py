"""Ways in which users write evidence, names, vectors and list work."""

import pickle
from math import sqrt

import joblib
import pytest
from scipy import stats

from bayestrack import clauses
from tests.clauses.close import assert_near

DATA = """
mu ~ gaussian(0,1).   y(_) ~ gaussian(M,1) := mu ~= M.
data(1, 1.0). data(2, 2.0). data(3, 0.0).
seen(I, Y) :- y(I) ~= Y.
"""
PAIR = "p ~ gaussian([0,0], [1,0.5,0.5,1]). "
HEIGHTS = "h(B) ~ uniform(0,1) := between(1,5,B). "
FACES = "d(B) ~ uniform(1:4) := between(1,20,B). "
TEN_OF_TWENTY = stats.binom.pmf(10, 20, 0.5)
phi = stats.norm.pdf

MEANS = {
    "forall": (DATA, "mu", "forall(data(I,Y), y(I) ~= Y)", 0.75),
    "maplist": (DATA, "mu", "maplist(seen, [1,2,3], [1.0,2.0,0.0])", 0.75),
    "proposals that differ between samples": (
        """q ~ uniform(1,3).
        p ~ logIndepOptimalProposals([([Q], [Q], [2], [1], [0])]) := q ~= Q.
        z ~ val(Z) := q ~= Q, p ~= [X, W], S is 4*Q + 1,
            Z is (X - Q/S)**2 * S/Q + W + 2*Q*Q/S + log(2*pi*S)/2.""",
        "z",
        None,
        1,
    ),
    "component": (PAIR + "x ~ val(X) := p ~= (X,_). y ~ val(Y) := p ~= (_,Y).", "y", "x ~= 2", 1),
    "equation": (PAIR + "x ~ val(X) := p ~= (X,_).", "x", "p ~= (_,Y), 2*Y+1 =:= 5", 1),
}


@pytest.mark.parametrize(("text", "name", "given", "exact"), MEANS.values(), ids=MEANS)
def test_mean(text, name, given, exact):
    assert_near(clauses.parse(text).expectation(name, given=given, n_samples=20_000, rng=0), exact)


CHANCES = {
    "forall over a random number": (
        "n ~ uniform([1,2]). c(_) ~ bool(0.5).",
        "n ~= 1",
        "n ~= N, forall(between(1,N,I), c(I) ~= true)",
        2 / 3,
    ),
    "forall with alternatives": (
        "c(_) ~ uniform(1:3).",
        "c(1) ~= 1",
        "forall(member(I,[1,2]), (member(V,[1,2]), c(I) ~= V))",
        0.5,
    ),
    "forall that is one alternative": (
        "c(_) ~ uniform(1:3).",
        "c(1) ~= 1",
        "member(V,[1,2]), forall(member(I,[1,2]), c(I) ~= V)",
        0.5,
    ),
    "cut in evidence": ("c ~ uniform(1:3).", "c ~= 1", "member(V,[1,2]), !, c ~= V", 1),
    "scaled component": (
        PAIR + "k ~ uniform([1,2]). x ~ val(K*Y) := k ~= K, p ~= (_,Y).",
        "k ~= 1",
        "x ~= 2",
        phi(2) / (phi(2) + phi(1) / 2),
    ),
    "shifted head": (
        "x(0) ~ val(0). x(T+1) ~ gaussian(M,1) := x(T) ~= M.",
        "x(4) ~= X, X > 2",
        None,
        stats.norm.sf(1),
    ),
    "shifted heads listed": (
        "c(T+1) ~ bool(0.5) := between(0,2,T).",
        "findall(T, c(T) ~= true, [1,3])",
        None,
        1 / 8,
    ),
    "pair in a name": ("link(1-2) ~ bool(0.3).", "A = 1, link(A-2) ~= true", None, 0.3),
    "tuple read as a list": (PAIR, "p ~= [X,Y], X > 0, Y > 0, p ~= [X|_]", None, 1 / 3),
    "list read as a tuple": ("w ~ dirichlet([1,1]).", "w ~= (A,_), A > 0.75", None, 0.25),
    "argmax": (HEIGHTS, "aggregate_all(max(X,B), h(B) ~= X, max(M,1)), M < 0.9", None, 0.9**5 / 5),
    "argmin": (HEIGHTS, "aggregate_all(min(X,B), h(B) ~= X, min(M,1)), M > 0.1", None, 0.9**5 / 5),
    "value term in an aggregate's goal": (
        HEIGHTS,
        "aggregate_all(count, (between(1,3,B), ~=(h(B)) > 0.5), 2)",
        None,
        3 / 8,
    ),
    "value term in an aggregate's template": (
        HEIGHTS,
        "aggregate_all(sum(~=(h(B))), between(1,3,B), S), S < 1",
        None,
        1 / 6,
    ),
    "value term in setof": (FACES, "setof(~=(d(B)), B^between(1,3,B), [_])", None, 1 / 16),
    "evidence on a shifted discrete value": (
        "x ~ uniform([0.1,0.2]). y ~ val(X+1000.2) := x ~= X.",
        "x ~= 0.1",
        "y ~= 1000.3",
        1,
    ),
    "a drawn argument": (
        "a(X) := sample(uniform([1,2]), X).",
        "a(X), a(X), \\+ (a(1), a(2))",
        None,
        1,
    ),
    "an argument computed from a draw": (
        "a(Y) := random_between(1,2,X), Y is 2*X.",
        "a(Y), a(Y), a(4)",
        None,
        0.5,
    ),
    "a coin before its generator": (
        "person(a). person(b). tired(X) := true(0.5), person(X).",
        "findall(X, tired(X), [a]), tired(a)",
        None,
        0.25,
    ),
    "draws in a findall": (
        "n(N) := findall(P, (member(P,[0.5,0.5,0.5]), true(P)), L), length(L,N).",
        "n(N), n(2)",
        None,
        3 / 8,
    ),
    "a coin for each continuous value": (
        HEIGHTS + "a(_) := h(1) ~= A, h(2) ~= B, member(P,[A,B,A]), true(P).",
        "a(1)",
        None,
        0.75,
    ),
    "pairs": (
        HEIGHTS,
        "findall(X-B, h(B) ~= X, L), keysort(L,S), pairs_values(S,[1,2|_])",
        None,
        1 / 20,
    ),
    "pow": (HEIGHTS, "h(1) ~= X, pow(X,2) < 0.5", None, sqrt(0.5)),
    "subtract": (
        FACES,
        "findall(X, d(_) ~= X, L), subtract(L,[1,2],M), length(M,10)",
        None,
        TEN_OF_TWENTY,
    ),
    "intersection": (
        FACES,
        "findall(X, d(_) ~= X, L), intersection(L,[1,2,2],M), length(M,10)",
        None,
        TEN_OF_TWENTY,
    ),
    "delete": (
        FACES,
        "findall(X, d(_) ~= X, L), delete(L,1,M), length(M,15)",
        None,
        stats.binom.pmf(5, 20, 0.25),
    ),
    "dealing cards": (
        """deal(0, Pack, Pack).
        deal(N, Pack, Left) :-
            N > 0, random_member(X, Pack), select(X, Pack, Rest), M is N-1, deal(M, Rest, Left).""",
        "numlist(1,20,Pack), deal(5, Pack, [1|_])",
        None,
        0.75,
    ),
}


@pytest.mark.parametrize(("text", "query", "given", "exact"), CHANCES.values(), ids=CHANCES)
def test_probability_within_few_goals(text, query, given, exact):
    # A proof that parted the samples one from another would pass this limit.
    program = clauses.parse(text, limits=clauses.Limits(steps=20_000))
    assert_near(program.probability(query, given, n_samples=20_000, rng=0), exact)


def test_an_unknown_aggregate_is_an_error():
    with pytest.raises(clauses.ClauseError, match=r"1:15: unknown aggregate mean.*sum\(_\)"):
        clauses.parse(HEIGHTS).probability("aggregate_all(mean(X), h(_) ~= X, M)")


def test_evidence_that_only_some_samples_can_weigh_is_an_error():
    program = clauses.parse("""
        k ~ uniform([1,2]).   x(_) ~ gaussian(0,1).
        picked ~ val(X) := k ~= K, x(K) ~= X.
        side ~ val(sign(X)) := x(2) ~= X.""")
    with pytest.raises(clauses.EvidenceError, match="on picked"):
        program.probability("k ~= 1", "side ~= 1, picked ~= 0.3", n_samples=1000, rng=0)


def test_a_variable_without_an_index_is_drawn_when_its_action_comes():
    belief = clauses.parse("""
        works ~ bool(0.5) := action(press).
        lit:t+1 := works ~= true.""").filter(5000, rng=0)
    for actions in ([], ["press"], []):
        belief.step(actions=actions)
    assert_near(belief.probability("lit:t"), 0.5)


def test_a_coin_that_reads_the_step_through_a_helper_is_thrown_in_each_step():
    belief = clauses.parse("""
        pushed :- action(push).
        slips := pushed, true(0.5).
        n:0 ~ val(0).
        n:t+1 ~ val(N+1) := n:t ~= N, slips.
        n:t+1 ~ val(N) := n:t ~= N.""").filter(5000, rng=0)
    for _ in range(3):
        belief.step(actions="push")
    assert_near(belief.probability("n:t ~= 3"), 1 / 8)


def test_a_condition_with_a_cut_keeps_its_time_index():
    belief = clauses.parse("""
        p:0 ~ uniform(1:4).
        n:t+1 ~ val(N) := ( member(V,[1,2]), !, p:t ~= V -> N = 1 ; N = 0 ).""").filter(5000, rng=0)
    belief.step()
    assert_near(belief.probability("n:t ~= 0"), 0.75)


STATE = """
s:0 ~ val((0,0)).
s:t+1 ~ gaussian([X,V], [1,0.5,0.5,1]) := s:t ~= (X,V).
observation(speed):t+1 ~ gaussian(V, 0.75) := s:t+1 ~= (_,V).
observation(place):t+1 ~ val(2*X) := s:t+1 ~= (X,_).
"""


@pytest.mark.parametrize("order", [1, -1])
def test_exact_and_noisy_observations_in_either_order(order):
    belief = clauses.parse(STATE).filter(5000, rng=0)
    belief.step(dict([("speed", 2.0), ("place", 4.0)][::order]))
    assert_near(belief.expectation("s:t"), [2, 1.5])


def test_a_belief_goes_on_from_read_only_arrays(tmp_path):
    belief = clauses.parse(STATE).filter(500, rng=0)
    belief.step({"speed": 1.0})
    joblib.dump(belief, tmp_path / "belief")
    twins = [belief, joblib.load(tmp_path / "belief", "r"), pickle.loads(pickle.dumps(belief))]
    for twin in twins:
        twin.step({"speed": 0.5})
    assert len({tuple(twin.expectation("s:t").value) for twin in twins}) == 1
