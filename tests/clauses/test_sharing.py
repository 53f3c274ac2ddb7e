"""Recursion that branches as it counts down is quick, and means what Prolog says."""

import math

import pytest
from scipy.stats import binom

from bayestrack import clauses
from tests.clauses.close import assert_near

QUICK = clauses.Limits(steps=50_000)
FIBONACCI = """
fib(0,0). fib(1,1).
fib(N,F) :- N > 1, A is N-1, B is N-2, fib(A,X), fib(B,Y), F is X+Y.
"""
HEADS = {
    "branches": """h(0,0).
        h(N,S) :- N > 0, M is N-1, (true(0.3) -> h(M,T), S is T+1 ; h(M,S)).""",
    "clauses": """c(_) ~ bool(0.3). h(0,0) :- !.
        h(N,S) :- c(N) ~= true, !, M is N-1, h(M,T), S is T+1.
        h(N,S) :- M is N-1, h(M,S).""",
    "accumulator": """c(_) ~ bool(0.3). h(N,S) :- h(N,0,S). h(0,S,S).
        h(N,A,S) :- N > 0, M is N-1, (c(N) ~= true -> B is A+1, h(M,B,S) ; h(M,A,S)).""",
    "list": """h(N,S) :- l(N,L), sum_list(L,S). l(0,[]).
        l(N,L) :- N > 0, M is N-1, (true(0.3) -> L = [1|T], l(M,T) ; L = [0|T], l(M,T)).""",
}


def test_fibonacci():
    assert list(clauses.parse(FIBONACCI, limits=QUICK).answers("fib(40,F)")) == [102_334_155]


@pytest.mark.parametrize("style", HEADS)
def test_worlds_that_part_at_every_level(style):
    program = clauses.parse(HEADS[style], limits=QUICK)
    estimate = program.probability("h(20,S), S > 7", n_samples=20_000, rng=0)
    assert_near(estimate, binom.sf(7, 20, 0.3))


@pytest.mark.parametrize("coin", ["true(0.3)", "G = true(0.3), call(G)"])
def test_a_second_call_draws_afresh(coin):
    program = clauses.parse(HEADS["branches"].replace("true(0.3)", coin))
    same = sum(binom.pmf(k, 4, 0.3) ** 2 for k in range(5))
    assert_near(program.probability("h(4,A), h(4,B), A =:= B", n_samples=20_000, rng=0), same)


def test_two_calls_in_one_body_are_independent():
    program = clauses.parse("""
        leaves(0,X) :- sample(gaussian(0,1), X).
        leaves(N,X) :- N > 0, M is N-1, leaves(M,A), leaves(M,B), X is A+B.""")
    assert_near(program.expectation("X*X", "leaves(3,X)", n_samples=20_000, rng=0), 8)


def test_several_solutions_keep_their_order_and_number():
    program = clauses.parse(
        """bits(0,0).
        bits(N,X) :- N > 0, M is N-1, bits(M,X).
        bits(N,X) :- N > 0, M is N-1, bits(M,Y), X is Y+1.""",
        limits=QUICK,
    )
    assert list(program.answers("findall(X, bits(3,X), L)")) == [(0, 1, 1, 2, 1, 2, 2, 3)]
    assert program.probability("bits(40,X)", n_samples=10).value == 1


def test_worlds_that_never_make_a_call_cannot_fail_it():
    program = clauses.parse("""
        n ~ uniform([0,1,2]). f(0,0).
        f(N,X) :- N > 0, M is N-1, n ~= K, (K > 1 -> f(M,Y), X is Y+1/K ; f(M,Y), X is Y+2/K).""")
    assert_near(program.probability("n ~= K, K > 0, f(2,X), X > 1", rng=0), 1 / 3)


def test_a_call_that_no_clause_matches_fails():
    program = clauses.parse("f(N,a) :- N > 0, M is N-1, f(M,b). f(N,a) :- M is N-2, f(M,c).")
    assert program.probability("f(3,a)", n_samples=10).value == 0


@pytest.mark.parametrize("coin", ["true(0.5)", "c(N) ~= true"])
def test_branches_that_never_meet_again(coin):
    program = clauses.parse(f"""c(_) ~ bool(0.5). b(0,X,X).
        b(N,A,X) :- N > 0, M is N-1, ({coin} -> B is 2*A+1, b(M,B,X) ; B is 2*A, b(M,B,X)).""")
    estimate = program.expectation("X / 1023", "b(10,0,X)", n_samples=500, rng=0)
    assert_near(estimate, 0.5)
    assert math.isclose(estimate.variance, 1 / 12, rel_tol=0.2)
