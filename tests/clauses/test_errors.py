"""Bad programs end quickly, in the library's own errors, with their place."""

import contextlib
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayestrack import clauses
from tests.clauses.programs import LEVEL, PEOPLE, PROPOSED_OBJECTS, URN, WALK
from tests.clauses.test_closed_forms import PROBABILITIES

SMALL = clauses.Limits(depth=300, steps=20_000, items=500)

# Each is the second line of a program; ¡ marks the place that the error must give.
AT_LOAD = {
    "¡# a coin.": "a comment starts with %",
    "x ~ bool(¡.5).": "a digit before its point",
    "p := coin ~= ¡True.": "True is a variable",
    "x(_) ~ beta(1,1). p := ¡x(a) > 0.": r"write ~=\(x\(a\)\)",
    "x:0 ~ beta(1,1). p := ¡x:t > 0.": r"write ~=\(x:t\)",
    "p := a ¡b.": "expected an operator",
    "p := ¡(a, b.": r"\( is never closed",
    "p := f(a¡].": "unexpected ]",
    "p := ¡'a.": "quote is never closed",
    "¡/* p.": "comment is never closed",
    "p := ¡§.": "unexpected character",
    "p := ¡true": "full stop",
    "p := a = b ¡= c.": "add brackets",
    "p := a¡, .": "expected a term after",
    "p := f(a¡,).": "unexpected ,",
    "p := ¡, a.": "expected a term before",
    "p := ¡lenght([],0).": "unknown predicate lenght/2; did you mean length/2",
    "p := ¡coin(1) ~= true.": "unknown random variable coin/1; did you mean coin/0",
    "p := ¡coin.": "is a random variable",
    "q := true. p := ¡q ~= true.": "has no value",
    "p := ¡coin:t ~= true.": "has no time index",
    "x:0 ~ val(1). p := ¡x ~= 1.": "needs a time index",
    "x:¡t+2 ~ val(1).": "time index is",
    "p := coin:¡1 ~= true.": "time index is",
    "p := h. h :- ¡shell(ls).": "no side effects",
    "p := ¡rao(a).": "not needed",
    "red-light ~ bool(0.5). p := ¡red-ligth ~= true.": "did you mean red-light",
    "p := X is ¡sqr(2).": "did you mean sqrt/1",
    "p := ¡coin > 1.": r"write ~=\(coin\)",
    "p := ¡coin ~ true.": "read a value with ~=",
    "p := ¡coin = true.": "compare its value with ~=",
    "x ~ Gaussian¡(0,1).": "small letter",
    "p := ¡3.": "not a goal",
    "p := ¡3 ~= 3.": "not the name",
    "¡x ~= 3.": "define a random variable with ~",
    "¡X := true.": "cannot be the head",
    "¡0.3::a.": "ProbLog",
    "¡X is 3.": "built in",
    "x ~ ¡gausian(0,1).": "did you mean gaussian/2",
    "x ~ ¡3.": r"val\(3\)",
    "x ~ ¡gaussian(0,-1).": "variance .* not -1",
    "x ~ ¡gaussian(a,1).": "a is not a number",
    "x ~ gaussian(¡1/0,1).": "division by zero",
    "x ~ ¡gaussian([0,0],[1,0,1]).": "2 x 2",
    "x ~ ¡gaussian([0,0],[1,2,2,1]).": "positive semi-definite",
    "x ~ ¡gaussian([0,0],[1,1,0,1]).": "symmetric",
    "x ~ ¡uniform(2,1).": "high end",
    "x ~ ¡uniform(a).": "expected a list",
    "x ~ ¡uniform(1:2.5).": "whole number",
    "x ~ ¡uniform((1,1):2).": "differ in length",
    "x ~ ¡finite([0.7:a, 0.4:b]).": "not 1.1",
    "x ~ ¡finite([-0.1:a]).": "at least 0",
    "x ~ ¡finite([a]).": "Probability:Value",
    "x ~ ¡propfinite([0:a]).": "sum of the weights",
    "x ~ ¡poisson(-1).": "rate",
    "x ~ ¡indepGaussians([a]).": "Means,Covariance",
    "x ~ ¡gaussian_cutmax([0,0],[1,0,0,1],1).": "A1",
    "x ~ ¡indepGaussians_cutmax([(0,1)],[]).": "as many limits",
    "x ~ ¡optimalProposal([0],[1],[1,0],[1],[0]).": "proposal's H",
}
WHEN_RUN = {
    "p := ¡dif(X, a), X = b.": "dif/2 cannot wait",
    "x ~ gaussian(0,1). y ~ ¡gaussian(0,X) := x ~= X. p := y ~= _.": "variance",
    "x ~ uniform(0,1). y ~ ¡finite([X:a, 0.5:b]) := x ~= X. p := y ~= _.": "sum to at most 1",
    "y ~ ¡gaussian(M,1). p := y ~= _.": "has no value",
    "y ~ ¡val(V). p := y ~= _.": "free variable",
    "y ~ ¡sigmoid(0,cat). p := y ~= _.": "can be drawn only",
    "a ~ val(B) := b ~= B. b ~ val(A) := ¡a ~= A. p := a ~= _.": "a depends on b depends on a",
    "x(I) ~ val(1) := J is (I+1) mod 20, ¡x(J) ~= _. p := x(0) ~= _.": r"cycle.*\.\.\.",
    "x(I) ~ val(1) := ¡x(J) ~= _, I is J+1. p := x(_) ~= _.": "cycle",
    "p := \\+ q. q := \\+ ¡p.": "through negation",
    "p := x ~= 1. x ~ val(1) := ¡p.": "cycle",
    "x(_) ~ val(1). p := ¡x(_) ~= 1.": "without end",
    "p := coin ~= C, ¡C > 1.": "not a number",
    "x ~ uniform([0,1]). p := x ~= X, ¡_ is 1/X.": "division by zero",
    "x ~ gaussian(0,1). p := x ~= X, ¡_ is sqrt(X).": r"sqrt\(-",
    "p := ¡_ is sqrt(-1).": "no value",
    "p := X = (1,2), ¡_ is X.": "not a number",
    "p := ¡call(_).": "free variable",
    "p := G = 3, ¡G.": "not a goal",
    "p := ¡call(nothing).": "unknown predicate",
    "p := ¡member(a,_).": "whole list",
    "p := ¡true(2).": "between 0 and 1",
    "p := ¡sumlist([a],_).": "not a number",
}
ENDLESS = [
    "p :- p.",
    "p :- p, p.",
    "p := up(0). up(N) := M is N+1, up(M).",
    "p := up(0). up(N) := up(s(N)).",
    "p := n(_), fail. n(0) := true. n(M) := n(N), M is N+1.",
    "p := x(0) ~= _. x(T) ~ gaussian(M,1) := x(T+1) ~= M.",
    "p := x(0) ~= _. x(T) ~ val(M) := x(f(T,a)) ~= M.",
    "p := between(1,1000000000000,X), X < 0.",
    "p := between(1,inf,X), X < 0.",
    "p := between(1,400,_), between(1,400,_), between(1,400,_), fail.",
    "p := findall(X, (between(1,400,X), between(1,400,_)), _).",
    "p := length(_, 1000000000).",
    "p := X = f(X), ground(X).",
    "p := X = [a|X], length(X,_).",
    "p := X = f(X), Y = f(Y), X = Y.",
    "p := X = X+1, _ is X.",
]


def marked(line):
    return "coin ~ bool(0.5).\n" + line.replace("¡", ""), ("<program>", 2, line.index("¡") + 1)


@pytest.mark.parametrize("line", AT_LOAD)
def test_refused_when_loaded(line):
    text, where = marked(line)
    with pytest.raises(clauses.ClauseError, match=AT_LOAD[line]) as caught:
        clauses.parse(text)
    assert caught.value.where == where
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("line", WHEN_RUN)
def test_refused_when_run(line):
    text, where = marked(line)
    program = clauses.parse(text)
    with pytest.raises(clauses.ClauseError, match=WHEN_RUN[line]) as caught:
        program.probability("p", n_samples=100, rng=0)
    assert caught.value.where == where


@pytest.mark.parametrize("text", ENDLESS)
def test_what_does_not_end_meets_a_limit(text):
    with pytest.raises(clauses.LimitError, match="limit"):
        clauses.parse(text, limits=SMALL).probability("p", n_samples=10)


def test_endless_recursion_ends_at_the_default_limits_too():
    with pytest.raises(clauses.LimitError, match="20,000"):
        clauses.parse("x ~ gaussian(0,1). up(X) :- Y is X+1, up(Y).").probability("x ~= X, up(X)")


@pytest.mark.parametrize(
    "text",
    ["p(" * 9999 + "a" + ")" * 9999, "p := " + "\\+ " * 9999 + "a", "p := 1" + "+1" * 9999 + " > 0",
     "p(" + "[" * 9999 + "]" * 9999 + ")", "p(" + "9" * 9999 + ")"],
    ids=["compounds", "negations", "sums", "lists", "digits"],
)  # fmt: skip
def test_deep_nesting_is_refused(text):
    with pytest.raises(clauses.LimitError, match="<program>:1:"):
        clauses.parse(text + ".")


def test_length_is_not_nesting():
    items = ",".join(map(str, range(3000)))
    program = clauses.parse(
        f"x ~ uniform([N,{items}]) := N = 0{', true, N < 1' * 2000}. "
        f"p({'f(' * 140}X{')' * 140}, X)."
    )
    assert program.probability("x ~= X, X < 3000, p(_, X)", n_samples=10).value == 1


def test_numbers_cannot_grow_without_end():
    with pytest.raises(clauses.ClauseError, match="too large"):
        clauses.parse("p := _ is 9 ^ 9 ^ 9 ^ 9.").probability("p")


@pytest.mark.parametrize(
    "evidence",
    ["c ~= maybe", "c ~= true, c ~= false", "x ~= X, X > 99", "square ~= 1.5", "x ~= X, X*X =:= 2",
     "x ~= 1, twice ~= 3", "mixed ~= 0.5", "x ~= (1,2)"],
)  # fmt: skip
def test_evidence_that_no_sample_meets_is_an_error(evidence):
    program = clauses.parse(
        """c ~ bool(0.5). x ~ gaussian(0,1).
        square ~ val(X*X) := x ~= X.  twice ~ val(2*X) := x ~= X.
        mixed ~ val(exp(X)) := c ~= true, x ~= X.  mixed ~ gaussian(0,1)."""
    )
    with pytest.raises(clauses.EvidenceError, match="sample"):
        program.probability("c ~= true", evidence, n_samples=1000, rng=0)


def test_bad_arguments():
    program = clauses.parse("c ~ bool(0.5). b ~ beta(0.5,0.5).")
    for call, error, message in [
        (lambda: clauses.parse(b"c."), TypeError, "text"),
        (lambda: program.probability(3), TypeError, "string"),
        (lambda: program.probability(""), ValueError, "empty"),
        (lambda: program.probability("c ~= true", 3), TypeError, "given"),
        (lambda: program.probability("c ~= true", [3]), TypeError, "string"),
        (lambda: program.probability("c ~= true", "d ~= 1"), ValueError, "<given>:1:1: unknown"),
        (lambda: program.probability("c ~= true", "b ~= 0"), ValueError, "infinite"),
        (lambda: program.probability("c ~= true", n_samples=0), ValueError, "n_samples"),
        (lambda: program.probability("c ~= true", n_samples="9"), TypeError, "n_samples"),
    ]:
        with pytest.raises(error, match=message):
            call()


SEEDS = [(text, query, evidence) for text, query, evidence, _ in PROBABILITIES.values()]
SEEDS += [(text, "true", None) for text in (LEVEL, PROPOSED_OBJECTS, PEOPLE + URN + WALK)]
PIECES = [
    *"()[]{},|.'\"%_Xa019 -+*/\\:~=<>!;≃←\n\0",
    ":=",
    "~=",
    ":t",
    ":t+1",
    ":0",
    "[]",
    "1e999",
    "-1",
    "inf",
    "(a,b)",
    "[1]",
    "\\+",
]


@settings(max_examples=500)
@given(
    st.sampled_from(SEEDS),
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 3), st.sampled_from(["", *PIECES])),
        min_size=1,
        max_size=3,
    ),
)
def test_mangled_programs_raise_only_the_librarys_errors(seed, edits):
    text, query, evidence = seed
    for place, removed, piece in edits:
        start = int(place * len(text))
        text = text[:start] + piece + text[start + removed :]
    with contextlib.suppress(clauses.ClauseError):
        program = clauses.parse(text, limits=SMALL)
        assert 0 <= program.probability(query, evidence, n_samples=30, rng=0).value <= 1
        belief = program.filter(20, rng=0)
        for _ in range(2):
            belief.step({"gauge": 1} if "gauge" in text else {"object(1)": (1, 2, 3)})


def test_true_is_a_variable_like_any_other_if_it_is_used():
    assert (
        clauses.parse("p := True = a, dif(True, b), \\+ dif(True, a).").probability("p").value == 1
    )
