"""Evidence that is passed on through `val`, and the forms in which callers give it."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm

from bayestrack import clauses
from tests.clauses.close import assert_near

PAIR = "x ~ gaussian(0,1). y ~ gaussian(X,1) := x ~= X. z ~ gaussian(Y,1) := y ~= Y. "


@pytest.mark.parametrize(
    ("value", "given"),
    [("(Y,Z)", "(1,2)"), ("[Z,Y]", "[2,1]"), ("(Y,a,1+2,Z,Y)", "(1,a,3,2,1)")],
)
def test_a_vector_of_values(value, given):
    program = clauses.parse(f"{PAIR} p ~ val({value}) := y ~= Y, z ~= Z.")
    assert_near(program.expectation("x", given=f"p ~= {given}", rng=0), 0.5)
    assert_near(program.density(f"p ~= {given}", rng=0), norm.pdf(1, 0, 2**0.5) * norm.pdf(1))


def test_exact_components_of_a_state_in_a_filter():
    belief = clauses.parse("""
        s:t+1 ~ gaussian([0,0,0], [1,0,0.5, 0,1,0.25, 0.5,0.25,1]).
        observation(p):t+1 ~ val((X,Y)) := s:t+1 ~= (X,Y,_).""").filter(5000, rng=0)
    belief.step({"p": np.array([1.0, 2.0])}, dt=pd.Timedelta("2s"))
    assert_near(belief.expectation("Z", "s:t ~= (_,_,Z)"), 1.0)
    assert belief.log_likelihood == pytest.approx(multivariate_normal.logpdf([1, 2], [0, 0]))
    for wrong in [(1.0, 2.0, 3.0), (1.0, 2.0, None)]:
        with pytest.raises(clauses.EvidenceError):
            belief.step({"p": wrong})
    belief.step({"p": (1.0, None)})
    assert_near(belief.expectation("Z", "s:t ~= (_,_,Z)"), 0.5)


def test_one_density_outranks_two():
    program = clauses.parse("""
        stuck ~ bool(0.01). x ~ gaussian(0,1).
        y ~ val(2) := stuck ~= true. y ~ gaussian(0,1).
        p ~ val((X,Y)) := x ~= X, y ~= Y.""")
    assert program.probability("stuck ~= true", given="p ~= (1,2)", rng=0).value == 1


def test_a_wildcard_competes_with_a_density_that_is_passed_on():
    belief = clauses.parse("""
        clutter:t+1 ~ bool(0.5). x:t+1 ~ gaussian(0,1).
        observation(y):t+1 ~ finite([0.1:_]) := clutter:t+1 ~= true.
        observation(y):t+1 ~ val(X) := x:t+1 ~= X.""").filter(20_000, rng=0)
    belief.step({"y": 1.0})
    assert_near(belief.probability("clutter:t ~= true"), 0.1 / (0.1 + norm.pdf(1)))


@pytest.mark.parametrize(
    ("clause", "value"),
    [
        ("val(X) := item(O), x(O) ~= X, X > 0", "1"),
        ("val(X) := item(O), (O \\= c -> x(O) ~= X, X > 0 ; X = 0)", "1"),
        ("val((X,k)) := item(O), x(O) ~= X, X > 0", "(1,k)"),
    ],
)
def test_the_first_solution_that_passes_a_test_is_not_taken_for_granted(clause, value):
    def first_is_negative(items, law):
        program = clauses.parse(f"{items} x(_) ~ {law}. p ~ {clause}.")
        return program.probability("x(a) ~= X, X < 0", given=f"p ~= {value}", rng=0)

    assert first_is_negative("item(a).", "gaussian(0,1)").value == 0
    assert_near(first_is_negative("item(a). item(b).", "uniform([-1,1])"), 1 / 3)
    with pytest.raises(clauses.EvidenceError, match="one of several solutions"):
        first_is_negative("item(a). item(b).", "gaussian(0,1)")


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_row_of_a_table_as_evidence(gap):
    program = clauses.parse(f"{PAIR} w ~ val(1) := x ~= X, X > 0.")
    row = pd.Series({"y": 1.0, "w": gap})
    assert_near(program.expectation("x", given=row, rng=0), 0.5)
    assert_near(program.density("z ~= 2", given=row, rng=0), norm.pdf(1))
    assert_near(program.density("z ~= 2", given=iter(["y ~= 1"]), rng=0), norm.pdf(1))
