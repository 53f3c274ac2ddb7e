"""Syntax, control and builtins, as in Prolog; and the forms in which results come."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from bayestrack import clauses
from bayestrack.clauses import Compound
from tests.clauses.close import assert_near
from tests.clauses.programs import PEOPLE

HELPERS = clauses.parse(
    """
    :- table fib/2.
    fib(0,0). fib(1,1). fib(N,F) :- N > 1, A is N-1, B is N-2, fib(A,X), fib(B,Y), F is X+Y.
    first(X) :- member(X,[a,b]), !.
    first(c).
    double(X,Y) :- Y is 2*X.
    add(X,Y,Z) :- Z is X+Y.
    odd(X) :- X mod 2 =:= 1.
    age(ann,7). age(bob,9). age(cy,7).
    down(0) :- !.
    down(N) :- M is N-1, down(M).
    same(X,X) := true(1).
    prior(0.3).
    last(_, mine).
    """
)
TRUE = r"""
X is 2+3*4-1, X == 13
X is 2^3^0, X = 2
X = -2, X<-1, Y = 1, X<-Y, [0.5:-1] = [_: -1], 1*-2 =:= X, (a:-b) =.. [_,a,b]
X is -2^2, X = 4, Y is -(2)^2, Y = 4, Z is - 2^2, Z = -4
7 // -2 =:= -3, -7 mod 2 =:= 1, -7 rem 2 =:= -1, 7 div -2 =:= -4, 7/2 =:= 3.5
round(-2.5) =:= -3, truncate(2.7) =:= 2, ceiling(2.1) =:= 3, sign(-3) =:= -1
1 << 3 =:= 8, 8 >> 2 =:= 2, 6 /\ 3 =:= 2, gcd(12,18) =:= 6, abs(log(2,8) - 3) < 1e-9
log(0) =:= -inf, exp(1000) =:= inf, 2 ** -1 =:= 0.5, 1.0e3 =:= 1e3, 0x1F =:= 31, 0'a =:= 97
X = 1+2, Y is X*2, Y = 6, Z is pi, Z > 3, 1 <= 2, 2 ≥ 1
'it''s' == "it's", 'a\nb' \== anb, [a|[b]] == [a,b], {a} = '{}'(a), (a | true)= (a;true)
f(X,g(Y)) = f(1,g(2)), X-Y == 1-2, f(A,A) \= f(1,2), A \== B, f(-) = f(-), [-,+] = [_,_]
f(a,b) =.. L, L == [f,a,b], T =.. [g,1], T == g(1), a =.. [a], U =.. [a], U == a
functor(f(a),N,A), N/A == f/1, functor(T,g,2), T = g(_,_), arg(2,f(a,b),b)
copy_term(f(X,X,Y),f(1,Z,2)), var(X), Z == 1, term_variables(f(X,Y,X),[_,_])
atom(a), number(1), atomic(1), compound(f(1)), callable(a), is_list([]), nonvar(a)
integer(1), \+ integer(1.0), float(1.0), \+ float(a), ground(f(a)), \+ ground(f(_))
findall(X,first(X),[a]), findall(X,(member(X,[1,2]),!),[1]), findall(X,fail,[])
findall(X,(member(X,[1,2,3]),\+ (member(X,[2]),!)),[1,3])
findall(X-Y,((member(X,[1,2]),!) -> member(Y,[a,b]) ; Y = c),[1-a,1-b])
\+ (fail -> true), once(member(X,[a,b])), X == a, ignore(fail), not(true, fail)
G = member(X), call(G,[1]), X == 1, H = (true, \+ fail), H
findall(A-B,append(A,B,[1]),[[]-[1],[1]-[]]), append([[1],[2]],[1,2]), reverse([1,2],[2,1])
length(L,2), L = [_,_], length([a|T],1), T == [], \+ length([a,b|_],1)
nth0(1,[a,b],b), nth1(I,[a,b],b), I == 2, \+ nth1(3,[a],_), nth1(1,[a,b],a,[b])
sum_list([1,2],3), max_list([1,2],2), min_list([1,2],1), \+ max_list([],_), sum_list([],0)
sum_prob([0.25:a,0.5:b],0.75), remove_duplicates([b,a,b],[b,a])
sort([b,1,f(a),a,b,[]],[1,[],a,b,f(a)]), msort([2,1,2],[1,2,2])
keysort([b-1,a-2,b-0],[a-2,b-1,b-0])
a @< b, 1 @< a, f(a) @> z, a @=< a, compare(O,2,1), O == (>)
select(b,[a,b],[a]), delete([a,b,a],a,[b]), subtract([1,2],[2],[1]), union([1],[1,2],[1,2])
intersection([1,2],[2],[2]), flatten([1,[2,[3]]],[1,2,3]), permutation([1,2],[2,1])
maplist(double,[1,2],[2,4]), foldl(add,[1,2],0,3), include(odd,[1,2],[1]), exclude(odd,[1,2],[2])
aggregate_all(count,age(_,_),3), aggregate_all(max(A),age(_,A),9)
findall(A-L,bagof(P,age(P,A),L),[7-[ann,cy],9-[bob]]), setof(A,P^age(P,A),[7,9])
between(1,3,2), \+ between(1,3,2.5), \+ between(1,3,a), succ(X,3), plus(X,Y,5), Y == 3
atom_concat(a,1,a1), atomic_list_concat([a,b],ab), atom_length(abc,3)
random(X), X < 1, random_between(2,2,2), random(1,2,1), random_member(a,[a])
fib(80,23416728348467685)
down(15000), numlist(1,15000,L), sum_list(L,112507500), append(L,[a],M), length(M,15001)
same(A,B), A == B
prior(P), P == 0.3, last([1],mine), timestep(-1), deltaT(1), \+ action(_)
""".strip().splitlines()


@pytest.mark.parametrize("goal", TRUE)
def test_goal_holds(goal):
    assert HELPERS.probability(goal, n_samples=3).value == 1


@pytest.mark.parametrize(
    "expression",
    ["X // -2", "X mod 3", "X rem 3", "X div 2", "round(X/2)", "min(X,1)", "X /\\ 6", "X << 2",
     "X >> 1", "gcd(X,6)", "2 ** X", "log(2, X*X+1)", "atan2(X,2)", "erf(X/9)", "lgamma(X*X+1)",
     "sign(X)"],
)  # fmt: skip
def test_arithmetic_on_arrays_matches_that_on_single_numbers(expression):
    program = clauses.parse(f"x ~ uniform(-5:5). f(X,Y) :- Y is {expression}.")
    goal = "x ~= X, f(X,A), between(-5,5,K), K = X, f(K,B), abs(A-B) < 1e-12"
    assert program.probability(goal, n_samples=300, rng=0).value == 1


def test_builtins_take_values_that_differ_between_worlds():
    program = clauses.parse(
        "i ~ uniform([1,2]). a ~ uniform([f,g]). v ~ finite([0.25:1, 0.75:1.5]). f. g :- fail."
    )
    for goal, exact in {
        "i ~= I, nth1(I,[a,f(b)],a)": 0.5,
        "i ~= I, length(L,I), L = [_]": 0.5,
        "i ~= I, between(I,2,1)": 0.5,
        "i ~= I, findall(K,between(I,2,K),[2])": 0.5,
        "a ~= A, T =.. [A,1], T = f(1)": 0.5,
        "a ~= A, call(A)": 0.5,
        "exclude(=(a), [a,b], [b])": 1,
        "a ~= A, A @< g, atom(A)": 0.5,
        "a ~= A, i ~= I, A \\= I, I \\= f(_)": 1,
        "v ~= V, integer(V)": 0.25,
        "a ~= A, i ~= I, msort([g-1,A-I],[f-_,_])": 0.5,
        "a ~= A, i ~= I, sort([A,I,f],[_,f])": 0.5,
        "i ~= I, v ~= V, sort([I,V],[_])": 0.125,
    }.items():
        assert_near(program.probability(goal, n_samples=10_000, rng=0), exact)


def distance(a, b):
    return np.hypot(a[0] - b[0], a[1] - b[1])


def test_python_functions_are_builtins():
    program = clauses.parse(
        """p ~ gaussian([0,0],[1,0,0,1]). c ~ uniform([red,blue]). n ~ uniform(0,1).
        close := p ~= P, distance(P, [0,0], D), D < 1.""",
        builtins={
            "distance": distance,
            "positive": lambda x: x > 0,
            "letters": lambda word: len(word),
            "side": lambda x: np.where(x > 0.25, "right", "left"),
            "both": lambda x: np.column_stack([x, -x]),
            "root": np.sqrt,
        },
    )
    for goal, exact in {
        "close": 1 - np.exp(-0.5),
        "p ~= (X,_), positive(X)": 0.5,
        "positive(1), \\+ positive(-1), root(4,2)": 1,
        "c ~= C, letters(C,3)": 0.5,
        "n ~= N, N < 0.5, side(N,left)": 0.25,
        "n ~= N, both(N,(A,B)), A =:= -B": 1,
    }.items():
        assert_near(program.probability(goal, n_samples=10_000, rng=0), exact)
    with pytest.raises(clauses.ClauseError, match=r"<query>:1:9: the builtin letters failed"):
        program.probability("n ~= N, letters(1,_)")
    with pytest.raises(clauses.ClauseError, match="needs a value"):
        program.probability("positive(_)")
    with pytest.raises(TypeError, match="names to functions"):
        clauses.parse("", builtins={"f": 3})


def test_answers_come_as_python_values_and_as_a_table():
    program = clauses.parse(
        "v ~ finite([0.4:f(a,1), 0.3:(1,b), 0.2:[2.5], 0.1:[]]). x ~ gaussian(0,1)."
    )
    answers = program.answers("v ~= V, x ~= _X, \\+ x ~= f(Y)", rng=0)
    assert list(answers) == [Compound("f", "a", 1), (1, "b"), (2.5,), ()]
    assert list(answers.to_frame()) == ["V", "probability", "standard_error", "ess"]
    assert list(program.answers("v ~= (A,B), x ~= X", variables=["B", "A"], rng=0)) == [("b", 1)]
    with pytest.raises(clauses.ClauseError, match="X is continuous"):
        program.answers("x ~= X")
    with pytest.raises(clauses.ClauseError, match="no variable Z"):
        program.answers("v ~= V", variables="Z")
    with pytest.raises(clauses.ClauseError, match="no expectation"):
        program.expectation("v", n_samples=99)


def test_samples_come_as_a_table():
    program = clauses.parse(PEOPLE + "tag ~ finite([0.5:a, 0.3:(1,2)]). weight ~ val(1).")
    table = program.sample(
        ["n", "pos(_)", "tag", "weight", "pos(1) ~= X, X > 4"],
        "n ~= N, N < 4",
        n_samples=70_000,
        rng=0,
    )
    assert list(table) == ["n", "pos(1)", "pos(2)", "pos(3)", "tag", "~=(weight)", "X", "weight"]
    assert (table.filter(like="pos").notna().sum(axis=1) == table["n"]).all()
    assert table["weight"].sum() == pytest.approx(1)
    assert set(table["tag"]) == {"a", (1, 2), None}
    pd.testing.assert_series_equal(
        table["X"], table["pos(1)"].where(table["pos(1)"] > 4), check_names=False
    )
    with pytest.raises(clauses.ClauseError, match="nothing to sample"):
        program.sample("left")


def test_a_rare_kind_of_value_may_turn_up_in_one_batch_only():
    program = clauses.parse("v ~ finite([0.00001:(1,2)]). w ~ finite([0.00001:a, 0.9:1]).")
    table = program.sample(["v", "w"], n_samples=400_000, rng=0)
    assert 0 < table["v[1]"].count() < 15
    assert set(table["w"]) == {"a", 1, None}


def test_an_expectation_may_count_a_default():
    program = clauses.parse("v ~ finite([0.25:8]).")
    assert program.expectation("v", rng=0).value == pytest.approx(8)
    assert_near(program.expectation("v", default=0, rng=0), 2)
    with pytest.raises(clauses.ClauseError, match="no value"):
        program.expectation("V", "v ~= V, V > 9")


def test_a_conditional_density():
    program = clauses.parse(
        "x ~ gaussian(0,1). y ~ gaussian(X,1) := x ~= X. z ~ val(X*X) := x ~= X."
    )
    assert_near(program.density("x ~= 1", "y ~= 2", rng=0), np.pi**-0.5)
    with pytest.raises(clauses.EvidenceError, match="not an affine"):
        program.density("z ~= 1")


def test_one_seed_gives_one_result_in_threads_and_after_pickling():
    program = clauses.parse(
        PEOPLE + "far := distance((0,0),(3,4),5), left.", builtins={"distance": distance}
    )
    programs = [program] * 4 + [pickle.loads(pickle.dumps(program))]
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda each: each.probability("far", n_samples=9999, rng=3), programs)
        )
    assert len({float(result) for result in results}) == 1
    assert repr(program) == "<Program <program>: 4 clauses>"


def test_an_error_in_a_world_that_needs_no_value_is_no_error():
    program = clauses.parse(
        """k ~ uniform(0:4). y ~ val(1/K) := k ~= K.
        p := between(1,4,K), k ~= K, y ~= Y, Y > 0.4."""
    )
    assert_near(program.probability("p", rng=0), 0.4)
