"""Static programs whose answers are known exactly."""

from math import comb, exp, pi, sqrt

import pytest
from scipy import stats

from bayestrack import clauses
from tests.clauses.close import assert_near
from tests.clauses.programs import PEOPLE, URN, WALK

PHI, phi = stats.norm.cdf, stats.norm.pdf
DICE = "die(_) ~ uniform(1:6). "
COINS = "coin(_) ~ finite([0.5:h, 0.5:t]). "
PAIR = "x ~ gaussian(0,1). y ~ gaussian(X,1) := x ~= X. "
MIXTURE = "c ~ bool(0.5). x ~ gaussian(0,1). "
GPA = """
ordinary(N) ~ bool(P) := member(N-P, [us-0.95, india-0.99]).
share(us) ~ beta(8,2).   share(india) ~ beta(5,5).
gpa(us) ~ finite([0.85:4.0, 0.15:0.0]) := ordinary(us) ~= false.
gpa(us) ~ val(V) := share(us) ~= S, V is S*4.0.
gpa(india) ~ finite([0.1:0.0, 0.9:10.0]) := ordinary(india) ~= false.
gpa(india) ~ val(V) := share(india) ~= S, V is S*10.0.
nation ~ finite([0.25:us, 0.75:india]).
student ~ val(G) := nation ~= N, gpa(N) ~= G.
"""
US, INDIA = (
    0.25 * 0.95 * stats.beta.pdf(0.975, 8, 2) / 4,
    0.75 * 0.99 * stats.beta.pdf(0.39, 5, 5) / 10,
)
RING = """
link(1,2) := true(0.5).  link(2,3) := true(0.5).  link(3,1) := true(0.5).  link(2,1) := true(0.5).
"""
BALLS = "ball(B) := between(1,20,B). hue(B) ~ finite([0.3:red, 0.7:blue]) := ball(B). "


def connected(n, p):
    """Gilbert's recursion for the chance that a random graph is connected."""
    chances = [0, 1]
    for size in range(2, n + 1):
        parts = range(1, size)
        chances.append(
            1 - sum(comb(size - 1, k - 1) * chances[k] * (1 - p) ** (k * (size - k)) for k in parts)
        )
    return chances[n]


# name: (program, query, evidence, probability)
PROBABILITIES = {
    "open universe": (PEOPLE, "left", None, 1 - exp(-6 / 9)),
    "random walk": (WALK, "far", None, PHI(-3 / sqrt(11))),
    "urn": (URN, "d(1) ~= 1", None, sum(0.1 / k for k in range(1, 11))),
    "urn's size": (URN, "k ~= 10", "d(1) ~= 9, d(2) ~= 1", (1 / 100) / (1 / 81 + 1 / 100)),
    "clauses 3 and 4": (
        "n ~ poisson(6). pos(P) ~ uniform(1,10) <- between(1, ~=(n), P).",
        "~=(pos(2)) < 4",
        None,
        stats.poisson.sf(1, 6) / 3,
    ),
    "the paper's symbols": ("n ~ poisson(6). big ← ≃(n) > 7.", "big", None, stats.poisson.sf(7, 6)),
    "sum of dice": (DICE, "~=(die(1)) + ~=(die(2)) =:= 7", None, 1 / 6),
    "a die names a die": (DICE, "die(1) ~= N, die(N) ~= 1", None, 1 / 6 + 5 / 36),
    "birthdays": (
        "day(P) ~ uniform(1:365) := between(1,23,P).",
        "day(A) ~= D, day(B) ~= D, A < B",
        None,
        0.507297,
    ),
    "monty hall": (
        """prize ~ uniform([a,b,c]).
        opened ~ uniform(L) := prize ~= P, findall(D, (member(D,[b,c]), D \\= P), L).""",
        "prize ~= c",
        "opened ~= b",
        2 / 3,
    ),
    "geometric": (
        COINS + "wait(N,N) := coin(N) ~= h. wait(N,K) := coin(N) ~= t, M is N+1, wait(M,K).",
        "wait(0,3)",
        None,
        1 / 16,
    ),
    "names that grow": (
        COINS + "run(D,0) := coin(D) ~= h. run(D,N) := coin(D) ~= t, run(s(D),M), N is M+1.",
        "run(0,N), N > 1",
        None,
        1 / 4,
    ),
    "a helper that throws coins": (
        "tries(N) :- (true(0.5) -> N = 0 ; tries(M), N is M+1). g ~ val(N) := tries(N).",
        "g ~= 2",
        None,
        1 / 8,
    ),
    "endless range with a cut": (
        COINS + "first(N) :- between(1,inf,N), coin(N) ~= h, !.",
        "first(N), N =:= 3",
        None,
        1 / 8,
    ),
    "branching process": (
        """splits(_) ~ bool(0.3).
        size(T) ~ val(1) := splits(T) ~= false.
        size(T) ~ val(A+B) := size(l(T)) ~= A, size(r(T)) ~= B.""",
        "size(0) ~= 3",
        None,
        2 * 0.3**2 * 0.7**3,
    ),
    "a chain that forks at each link": (
        """flip(_) ~ bool(0.1). s(0) ~ val(1).
        s(T) ~ val(S) := flip(T) ~= false, s(T-1) ~= S.
        s(T) ~ val(1-S) := s(T-1) ~= S.""",
        "s(40) ~= 1",
        None,
        (1 + 0.8**40) / 2,
    ),
    "a relation that forks at each link": (
        """flip(_) ~ bool(0.1). up(0) := true.
        up(T) := T > 0, S is T-1, (flip(T) ~= true, \\+ up(S) ; flip(T) ~= false, up(S)).""",
        "up(40)",
        None,
        (1 + 0.8**40) / 2,
    ),
    "connection in a complete graph": (
        """tie(A,B) := between(1,12,A), between(1,12,B), A < B, true(0.2).
        met(A,B) := tie(A,B) ; tie(B,A).
        knows(1) := true. knows(A) := met(A,B), knows(B).""",
        "forall(between(1,12,A), knows(A))",
        None,
        connected(12, 0.2),
    ),
    "count": (
        BALLS,
        "findall(B, hue(B) ~= red, L), length(L, 6)",
        None,
        stats.binom.pmf(6, 20, 0.3),
    ),
    "first of a list": (
        BALLS,
        "findall(B-H, (hue(B) ~= H, H = red), [3-red|_])",
        None,
        0.7**2 * 0.3,
    ),
    "count by recursion": (
        BALLS
        + "reds(0,0). reds(B,N) :- B > 0, A is B-1, reds(A,M), (hue(B)~=red -> N is M+1 ; N=M).",
        "reds(20,6)",
        None,
        stats.binom.pmf(6, 20, 0.3),
    ),
    "forall": (BALLS, "forall(between(1,3,B), hue(B) ~= blue)", None, 0.7**3),
    "maximum": (
        "u(I) ~ uniform(0,1) := between(1,5,I).",
        "findall_forward(U, u(_) ~= U, L), max_list(L, M), M < 0.8",
        None,
        0.8**5,
    ),
    "median": (
        "u(I) ~ uniform(0,1) := between(1,5,I).",
        "findall(U, u(_) ~= U, L), msort(L, [_,_,M|_]), M < 0.3",
        None,
        stats.beta.cdf(0.3, 3, 3),
    ),
    "nearest": (
        "u(I) ~ uniform(0,1) := member(I,[a,b,c,d]).",
        "findall(U-I, u(I) ~= U, L), keysort(L, [_-b|_])",
        None,
        1 / 4,
    ),
    "distinct faces": (
        DICE,
        "findall(D, (between(1,3,I), die(I) ~= D), L), remove_duplicates(L, [_,_,_])",
        None,
        120 / 216,
    ),
    "left recursion": (
        RING + "path(A,B) := path(A,C), link(C,B). path(A,B) := link(A,B).",
        "path(1,1)",
        None,
        5 / 16,
    ),
    "transitivity": (
        RING + "in(A,B) <- link(A,B). in(A,B) <- in(A,C), in(C,B).",
        "in(1,1)",
        None,
        5 / 16,
    ),
    "plain closure": (
        RING + "in(A,B) :- link(A,B). in(A,B) :- link(A,C), in(C,B).",
        "\\+ in(3,2)",
        None,
        3 / 4,
    ),
    "mutual recursion": ("a := true(0.2). a := b. b := true(0.5). b := a.", "a, b", None, 0.6),
    "cycle of a random function": (
        "f(_) ~ uniform(1:3). hits(X) := f(X) ~= 1. hits(X) := f(X) ~= Y, hits(Y).",
        "hits(2)",
        None,
        1 / 3 + 1 / 9,
    ),
    "order depends on the world": (
        """c ~ bool(0.3).
        a ~ val(B) := c ~= true, b ~= B.   a ~ bool(0.9).
        b ~ val(A) := c ~= false, a ~= A.  b ~ bool(0.1).""",
        "a ~= true, b ~= true",
        None,
        0.3 * 0.1 + 0.7 * 0.9,
    ),
    "default after a negation": (
        """car(a). car(b). moving(a) := true(0.4).
        speed(C) ~ val(0) := \\+ moving(C), car(C).  speed(C) ~ val(9) := car(C).""",
        "findall(C, speed(C) ~= 0, [a,b])",
        None,
        0.6,
    ),
    "mixed kinds of value": (
        "v ~ finite([0.2:a, 0.3:1, 0.1:(1,b), 0.4:[2]]).",
        "v ~= (_,_) ; v ~= [_]",
        None,
        0.5,
    ),
    "gaussian posterior": (PAIR, "x ~= X, X > 0", "y ~= 1.5", PHI(0.75 / sqrt(0.5))),
    "evidence in any order": (PAIR, "y ~= Y, Y > 1", "y ~= Y, Y > -9, x ~= 1", 0.5),
    "evidence by rejection": (PAIR, "x ~= X, X < 1", "x ~= X, X > 0", 2 * PHI(1) - 1),
    "negative evidence": (DICE, "die(1) ~= 1", "\\+ die(1) ~= 2, not(die(1) ~= 3)", 1 / 4),
    "evidence in a relation": (
        PAIR + "seen := y ~= 1.5.",
        "x ~= X, X > 0",
        "seen",
        PHI(0.75 / sqrt(0.5)),
    ),
    "evidence on a chosen object": (
        "who ~ uniform([1,2]). size(I) ~ gaussian(I,1).",
        "who ~= 1",
        "who ~= W, size(W) ~= 0.5",
        phi(0.5) / (phi(0.5) + phi(1.5)),
    ),
    "evidence on some object": (
        "on(I) ~ bool(0.5) := member(I,[1,2]).",
        "on(1) ~= true",
        "member(I,[1,2]), on(I) ~= true",
        2 / 3,
    ),
    "evidence from a list": (
        """p ~ beta(1,1). toss(_) ~ finite([P:h, 1-P:t]) := p ~= P.
        data(_,[]) := true. data(I,[V|Vs]) := toss(I) ~= V, J is I+1, data(J,Vs).""",
        "toss(0) ~= h",
        "data(1, [" + "h,h,t," * 9 + "h])",
        20 / 30,
    ),
    "jacobian": (GPA, "nation ~= us", "student ~= 3.9", US / (US + INDIA)),
    "mass beats density": (GPA, "nation ~= us", "student ~= 4", 1),
    "mass against mass": (GPA, "nation ~= us", "student ~= 0", 0.001875 / (0.001875 + 0.00075)),
    "random slope": (
        "k ~ uniform([1,4]). x ~ gaussian(0,1). y ~ val(~=(x) * ~=(k) + 1).",
        "k ~= 1",
        "y ~= 2",
        phi(1) / (phi(1) + phi(0.25) / 4),
    ),
    "sum of two gaussians": (
        "a ~ gaussian(0,1). b ~ gaussian(0,1). s ~ val(S) := a ~= A, b ~= B, S is A+B.",
        "a ~= A, A > 1",
        "s ~= 2",
        0.5,
    ),
    "regression through val": (
        "w ~ gaussian(0,1). e(_) ~ gaussian(0,1). y(I) ~ val(Y) := e(I) ~= E, w ~= W, Y is W*I+E.",
        "w ~= W, W > 1",
        "y(1) ~= 1, y(2) ~= 2.5",
        0.5,
    ),
    "function, then its argument's child": (
        PAIR + "z ~ val(-X/2) := x ~= X.",
        "x ~= X, abs(X+2) < 1e-9",
        "y ~= 0, z ~= 1",
        1,
    ),
    "equation in evidence": (PAIR, "x ~= X, X > 0.5", "y ~= Y, 2*Y + 1 =:= 3", 0.5),
    "clamped sensor": (
        MIXTURE + "y ~ gaussian_cutmax(M,1,1) := (c ~= true -> M = 1 ; M = 0).",
        "c ~= true",
        "y ~= 1",
        0.5 / (0.5 + PHI(-1)),
    ),
    "part of a vector": (
        "p ~ gaussian([0,0], [1,0.8,0.8,1]).",
        "p ~= (X,_), X > 1.4",
        "p ~= (_,1)",
        PHI(-1),
    ),
    "a slope of zero": (
        "k ~ uniform([0,2]). x ~ gaussian(0,1). y ~ val(K*X+1) := k ~= K, x ~= X.",
        "k ~= 0",
        "y ~= 1",
        1,
    ),
    "a function with a guard": (
        MIXTURE + "y ~ gaussian(0,1) := c ~= true. y ~ val(2*X) := x ~= X, X > 0.",
        "c ~= true",
        "y ~= 1",
        phi(1) / (phi(1) + phi(0.5) / 2),
    ),
    "a rectified value": (
        PAIR + "z ~ val(X) := x ~= X, X > 0. z ~ val(0).",
        "x ~= X, X < -1",
        "z ~= 0",
        2 * PHI(-1),
    ),
    "a function in a helper": (
        PAIR + "z ~ finite([1:Z]) := x ~= X, scale(3,X,Z). scale(K,X,Y) :- Y is K*X.",
        "y ~= Y, Y > 2",
        "z ~= 3",
        PHI(-1),
    ),
    "a function in each branch": (
        MIXTURE + "y ~ val(Y) := x ~= X, c ~= C, (C = true -> Y is 2*X ; Y = X).",
        "c ~= true",
        "y ~= 1",
        phi(0.5) / (phi(0.5) + 2 * phi(1)),
    ),
    "a variable in each branch": (
        MIXTURE
        + """u ~ uniform(0,1).
        y ~ val(3*V) := (c ~= true -> x ~= V ; true(0.5) -> u ~= V ; V = 7).""",
        "c ~= true",
        "y ~= 1.5",
        phi(0.5) / (phi(0.5) + 0.5),
    ),
    "an equation after a branch": (
        MIXTURE,
        "c ~= true",
        "x ~= X, (c ~= true -> Y is 2*X ; Y = X), Y =:= 1",
        phi(0.5) / (phi(0.5) + 2 * phi(1)),
    ),
    "rounding": ("n ~ poisson(3). y ~ val(0.1*N) := n ~= N.", "n ~= 3", "y ~= 0.3", 1),
    "discrete sum": (DICE + "s ~ val(~=(die(1)) + ~=(die(2))).", "die(1) ~= 6", "s ~= 11", 0.5),
    "undefined argument": (
        "a ~ finite([0.5:1]). y ~ val(A) := a ~= A. y ~ finite([0.2:1, 0.8:2]).",
        "a ~= 1",
        "y ~= 1",
        0.5 / 0.6,
    ),
    "a distribution as a value": (
        "c ~ bool(0.5). law(true, val(1)). law(false, poisson(1)). v ~ D := c ~= C, law(C,D).",
        "v ~= 1",
        None,
        0.5 + 0.5 * exp(-1),
    ),
    "a name as a value": (
        "a ~ bool(0.2). b ~ bool(0.6). w ~ uniform([a,b]).",
        "w ~= N, N ~= true",
        None,
        0.4,
    ),
    "dashes in names": (
        "fair-coin ~ bool(0.5). bent-coin ~ bool(0.7) := fair-coin ~= true.",
        "bent-coin ~= true",
        None,
        0.35,
    ),
    "ballot": (
        COINS
        + """lead(0,0).
        lead(N,L) :- N > 0, M is N-1, lead(M,K), coin(N) ~= C, step(C,S), L is K+S, L >= 0.
        step(h,1). step(t,-1).""",
        "lead(10,_)",
        None,
        comb(10, 5) / 2**10,
    ),
}

EXPECTATIONS = {
    "random sum": (PEOPLE, "S", "findall(X, pos(_) ~= X, L), sum_list(L, S)", None, 33),
    "posterior mean": (PAIR, "x", None, "y ~= 1.5", 0.75),
    "expression": (PAIR, "~=(x) * ~=(y)", None, None, 1),
    "where defined": (PAIR, "X", "x ~= X, X > 0", None, sqrt(2 / pi)),
    "vector": ("p ~ dirichlet([1,2,5]).", "p", None, None, [1 / 8, 2 / 8, 5 / 8]),
    "gamma and poisson": (
        "r ~ gamma(2,1). n(_) ~ poisson(R) := r ~= R.",
        "r",
        None,
        {"n(1)": 3, "n(2)": 5},
        10 / 3,
    ),
    "dirichlet and finite": (
        "p ~ dirichlet([1,1]). c(_) ~ finite([A:a, B:b]) := p ~= [A,B].",
        "A",
        "p ~= [A,_]",
        ["c(1) ~= a", "c(2) ~= a"],
        3 / 4,
    ),
    "long chain": (WALK, "X*X/1201", "x(1200) ~= X", None, 1),
}


@pytest.mark.parametrize("name", PROBABILITIES)
def test_probability(name):
    text, query, given, exact = PROBABILITIES[name]
    assert_near(clauses.parse(text).probability(query, given, n_samples=30_000, rng=1), exact)


@pytest.mark.parametrize("name", EXPECTATIONS)
def test_expectation(name):
    text, expression, query, given, exact = EXPECTATIONS[name]
    assert_near(
        clauses.parse(text).expectation(expression, query, given, n_samples=20_000, rng=1), exact
    )


def test_standard_errors_match_the_spread_between_seeds():
    program = clauses.parse(PAIR)
    runs = [
        program.expectation("x", given="y ~= 2.5", n_samples=500, rng=seed) for seed in range(200)
    ]
    spread = stats.tstd([run.value for run in runs])
    assert stats.tmean([run.standard_error for run in runs]) == pytest.approx(spread, rel=0.2)
