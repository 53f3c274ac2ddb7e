"""`bayestrack query`."""

import pytest


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "model.pl"
    path.write_text("c ~ bool(0.25).\nx ~ gaussian(M,1) := (c ~= true -> M = 2 ; M = 0).\n")
    return path


def test_probability_comes_first_and_is_the_same_each_time(cli, model):
    result = cli("query", model, "c ~= true", "--given", "x ~= 1")
    assert float(result.out.split()[0]) == pytest.approx(0.25, abs=0.007)
    assert "standard error" in result.out
    assert cli("query", model, "c ~= true", "--given", "x ~= 1").out == result.out


def test_answers_and_means(cli, model):
    lines = cli("query", model, "c ~= C", "--answers").out.splitlines()
    assert [line.split(",")[0] for line in lines] == ["C", "false", "true"]
    result = cli("query", model, "x ~= X", "--mean", "X", "--given", "c ~= true")
    assert float(result.out.split()[0]) == pytest.approx(2, abs=0.015)
    assert "raise --samples" in cli("query", model, "c ~= true", "--samples", 10).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["y ~= 1"], "<query>:1:1: unknown random variable"),
        (["c ~= true", "--given", "c ~= 7"], "meets the evidence"),
        (["c ~= C", "--answers", "--mean", "C"], "not both"),
    ],
)
def test_errors_are_one_line(cli, model, arguments, message):
    result = cli("query", model, *arguments)
    assert (result.code, result.out) == (1, "")
    assert message in result.err
