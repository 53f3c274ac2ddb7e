"""Programs in the style of the original DC and of PyDC, and the faults of the original."""

from math import exp

import pytest
from scipy import stats

from bayestrack import clauses
from tests.clauses.close import assert_near
from tests.clauses.programs import LEVEL

# What the original gets wrong: (program, query, evidence, the right probability)
MENDED = {
    "uniform of two numbers": ("x ~ uniform(1,10).", "x ~= X, X < 4", None, 1 / 3),
    "arithmetic in arguments": ("x ~ gaussian(1+2, 0.0001).", "x ~= X, X > 3", None, 0.5),
    "disjunction": ("c ~ uniform([a,b,c]). p := c ~= a ; c ~= b.", "p", None, 2 / 3),
    "if then else": (
        "c ~ bool(0.2). x ~ val(V) := (c ~= true -> V = 1 ; V = 2).",
        "x ~= 2",
        None,
        0.8,
    ),
    "failures are remembered": ("z := true(0.5).", "\\+ z, z", None, 0),
    "in any call pattern": (
        "z(X) := member(X,[1,2]), true(0.5).",
        "\\+ z(1), z(X), X = 1",
        None,
        0,
    ),
    "also a helper's": (
        "flip :- random < 0.5. z(X) := member(X,[1,2]), flip.",
        "z(X), \\+ z(X)",
        None,
        0,
    ),
    "4 is 4.0": ("x ~ finite([0.3:4.0, 0.7:5.0]).", "x ~= X, X = 4", None, 0.3),
    "left recursion": (
        "e(1,2) := true(0.5). e(2,1). p(A,B) := p(A,C), p(C,B). p(A,B) := e(A,B).",
        "p(2,2)",
        None,
        0.5,
    ),
    "facts without a declaration": (
        "big(2). x ~ uniform([1,2]). p := x ~= X, big(X).",
        "p",
        None,
        0.5,
    ),
    "findall over the model": (
        "c(I) ~ bool(0.5) := member(I,[1,2]).",
        "findall(I, c(I) ~= true, [])",
        None,
        0.25,
    ),
    "a probability is not a density": ("g ~ gaussian(0,0.01).", "g ~= 0.0", None, 0),
    "bool of a variable": ("b ~ bool(P) := P is 1/4.", "b ~= true", None, 0.25),
}
# What users' programs rely on.
KEPT = {
    "the first clause wins": ("s ~ val(0) := true(0.3). s ~ val(1).", "s ~= 1", None, 0.7),
    "a variance": ("x ~ gaussian(0,4).", "x ~= X, X < 2", None, stats.norm.cdf(1)),
    "missing mass": ("v ~ finite([0.3:1, 0.2:2]).", "\\+ v ~= _", None, 0.5),
    "undefined is not two": ("v ~ finite([0.3:1, 0.2:2]).", "\\+ v ~= 2", None, 0.8),
    "some instance": ("w(I) ~ uniform([a,b]) := between(1,2,I).", "w(_) ~= a", None, 0.75),
    "a fresh coin": ("", "true(0.5), true(0.5)", None, 0.25),
    "a coin for each instance": ("z(_) := true(0.5).", "z(1), z(2), z(1)", None, 0.25),
    "a coin for each solution": ("z := member(_X,[0.5,0.7]), true(0.5).", "z", None, 0.75),
    "a coin for a continuous value": (
        "x ~ uniform(0,1). z(P) := true(P).",
        "x ~= X, z(X), z(X)",
        None,
        0.5,
    ),
    "a remembered draw": (
        "r(X) := sample(gaussian(0,1), X).",
        "r(A), r(B), A = B, A > 0",
        None,
        0.5,
    ),
    "a density builtin": (
        "x ~ uniform(0,1).",
        "x ~= X, densityGaussian([0],[1],[X],D), D > 0.3520653",
        None,
        0.5,
    ),
    "a weight in a list": (
        """c ~ uniform([0,1]).
        p ~ logIndepOptimalProposals([([C],[0.5],[1],[0.5],[0])]) := c ~= C.
        y ~ logfinite([W:_]) := p ~= [_|W].""",
        "c ~= 0",
        "y ~= 0",
        1 / (1 + exp(-0.5)),
    ),
    "evidence as a list": ("a ~ bool(0.5). b ~ bool(0.5).", "a ~= true", "[a ~= X, b ~= X]", 0.5),
}


@pytest.mark.parametrize("name", [*MENDED, *KEPT])
def test_value(name):
    text, query, given, exact = (MENDED | KEPT)[name]
    assert_near(clauses.parse(text).probability(query, given, n_samples=20_000, rng=0), exact)


@pytest.mark.parametrize(
    ("law", "point", "exact"),
    [
        ("invgamma(1,2)", "2", exp(-1) / 2),
        ("invgamma(2,2)", "2", exp(-1) / 2),
        ("student(5,0,4)", "0", 0.1898),
        ("contUniform(0,2,0,4)", "(1,1)", 1 / 8),
        ("gaussian_cutmax(0,1,1)", "0", 0.3989),
        ("gamma(2,1)", "1", exp(-1)),
    ],
)
def test_densities_that_were_wrong_or_zero(law, point, exact):
    density = clauses.parse(f"x ~ {law}.").density(f"x ~= {point}", n_samples=10)
    assert density.value == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("coin ~ bool(0.5). p := cion ~= true.", "did you mean coin/0"),
        ("x ~ finite([2:a]).", "sum to at most 1"),
        ("x ~ kalman(1,2,3).", "not needed"),
        ("x ~ kalman2(1).", "not needed"),
        ("rao(x).", "not needed"),
        ("x ~ bool(0.5) pr 1.", "not needed"),
        ("p := true pr 2.", "not needed"),
    ],
)
def test_what_was_silently_wrong_is_refused(text, message):
    with pytest.raises(clauses.ClauseError, match=message):
        clauses.parse(text)


def test_a_variable_without_an_index_survives_resampling():
    belief = clauses.parse(
        "mu ~ gaussian(0,1). observation(y):t+1 ~ gaussian(M,1) := mu ~= M."
    ).filter(20_000, rng=0, resample_below=1)
    for _ in range(9):
        belief.step({"y": 1.0})
    assert_near(belief.expectation("mu"), 0.9)


def test_particles_without_an_observation_clause_weigh_nothing():
    belief = clauses.parse(
        "on:t+1 ~ bool(0.5). observation(hum):t+1 ~ val(yes) := on:t+1 ~= true."
    ).filter(100, rng=0)
    belief.step({"hum": "yes"})
    assert belief.probability("on:t ~= true").value == 1


def test_a_filter_needs_no_choice_of_inference_mode():
    belief = clauses.parse(":- set_options(default), set_inference(backward(lw))." + LEVEL).filter(
        rng=0
    )
    belief.step({"gauge": 1.6})
    assert belief.expectation("level:t").value == pytest.approx(1.1, abs=0.12)


WITH_DRIVER = r"""%%% -*- Mode: Prolog; -*-
:- use_module('../dcpf.pl').
:- use_module(library(lists)).
:- set_options(default),set_query_propagation(true).
:- dynamic seen/1, cache/2.
:- op(700, xfx, likes), op(200, xf, percent), op(690, xfx, ~).
:- initialization(time(report(10000))).
builtin(bonus(_,_)).
builtin(\+A) :- builtin(A).
satisfiable(A\==B).
greeting --> [hello], {true}.

ann likes tea.
/* a helper with a cut */
bonus(N,B) :- N >= 3, !, B = 1.
bonus(_,0).
share(40 percent).
user:total([],0).
user:total([H|T],S) :- total(T,R), (H > 0 -> S is H+R ; S = R).

roll ~ uniform([1,2,3,4]) := true.
score ~ val(S):=roll~=R,bonus(R,B),lists:append([R],[B],L),total(L,S),\+seen(R),writeln(S).
low:=roll~=R,R>=-1,R=<1,ann likes _,share(_ percent).

report(N) :-
    open('out.txt','write',S), dcpf:bb_get(offset,O), bb_put(user:sum,0.0),
    ( between(1,N,I), recorded(I,current(x) ~= V,_), write(S,'\\node{'), format("~w~n",[V]), fail
    ; true ),
    query([],[],score ~= 5,N,P), E is abs(P-( 0.25 )), X = 0'a, Y = "don't", Z = - - 1,
    system("rm out.txt"), foo:1, 7, close(S), halt.
?- report(1).
"""


def test_directives_and_driver_code_are_read_and_never_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pl").write_bytes(
        b"\xef\xbb\xbf% caf\xe9\r\n" + WITH_DRIVER.replace("\n", "\r\n").encode()
    )
    program = clauses.load("model.pl")
    assert_near(program.probability("score ~= 5", rng=0), 0.25)
    assert_near(program.probability("low", rng=0), 0.25)
    with pytest.raises(clauses.ClauseError, match=r"model.pl:27:5: .* no side effects"):
        program.probability("report(1)")
    assert [path.name for path in tmp_path.iterdir()] == ["model.pl"]
    assert not capsys.readouterr().out


def test_pydc_style_calls():
    belief = clauses.parse(
        """:- use_module(library(dcpf)).
        town(ghent) <- true.
        prior(sky(T)) ~ finite([0.6:wet,0.4:dry]) <- town(T).
        heat(T):t ~ normal(10,6) <- current(sky(T)) ~= wet.
        heat(T):t ~ normal(24,8) <- sky(T):t ~= dry.
        next(sky(T)) ~ val(dry) <- action(dry(T)).
        next(sky(T)) ~ val(S) <- sky(T):t ~= S.
        unused(_):t+1 ~ val(false).
        observation(warm(T)):t+1 ~ val(W) <- heat(T):t+1 ~= H, (H > 17 -> W = yes ; W = no).
        observation(note):t+1 ~ val(_)."""
    ).filter(20_000, rng=0)
    assert_near(belief.probability("current(sky(ghent))~=dry"), 0.4)
    belief.step(observations="observation(warm(ghent))~=no, observation(note)~=x", actions="")
    assert belief.probability("(current(heat(ghent))~=X, X>17)").value == 0
    belief.step(observations=[], actions="[action(dry(ghent))]")
    assert list(belief.answers("current(sky(T)) ~= S")) == [("ghent", "dry")]
    assert belief.probability("observation(note):t ~= _").value == 0
    assert belief.probability("unused(7):t ~= false").value == 1


CAVE = """
cell(X):t ~ finite([0.6:free, 0.4:wall]) := {guard}.
cell(X):t+1 ~ val(V) := cell(X):t ~= V.
at:0 ~ val(0).
at:t+1 ~ val(Y) := at:t ~= X, action(right), Y is X+1, cell(Y):t ~= free.
at:t+1 ~ val(X) := at:t ~= X.
observation(ahead):t+1 ~ finite([0.9:V, 0.1:_]) := at:t+1 ~= X, cell(X+1):t+1 ~= V.
"""


@pytest.mark.parametrize(
    "guard", ["belief(cell(X)), between(-9,9,X)", "ground(X), X > 0", "X > 0", "true"]
)
def test_a_lazy_prior_is_drawn_when_first_read_and_then_carried(guard):
    belief = clauses.parse(CAVE.format(guard=guard)).filter(20_000, rng=0)
    belief.step({"ahead": "wall"}, ["wait"])
    assert_near(belief.probability("cell(1):t ~= wall"), 6 / 7)
    belief.step()
    belief.step(actions=["right"])
    assert_near(belief.probability("at:t ~= 1"), 1 / 7)
    assert belief.probability("at:t ~= 1, cell(1):t ~= wall").value == 0
    assert_near(belief.probability("cell(5):t ~= wall"), 0.4)
    assert_near(belief.answers("cell(X):t ~= wall")[1], 6 / 7)


def test_copying_within_slice_clauses_can_be_turned_off():
    text = """x:0 ~ val(1). twice:t ~ val(2*X) := x:t ~= X. pushed:t := action(push).
        x:t+1 ~ val(5) := pushed:t.  x:t+1 ~ val(3).  y:t+1 ~ val(T) := twice:t+1 ~= T."""
    for directive, y in [("", 1), (":- set_current2nextcopy(false). ", 0)]:
        belief = clauses.parse(directive + text).filter(10)
        belief.step()
        assert belief.probability("twice:t ~= 6").value == 1
        assert belief.probability("y:t ~= 6").value == y
    belief.step(actions=["push"])
    assert belief.probability("x:t ~= 5").value == 1


def test_the_papers_clauses_5_to_7():
    belief = clauses.parse(
        """
        inside(ID,B):t+1 ~ finite([0.3:true,0.7:false]) <-
            not(~=(inside(ID,_):t) = true), on(ID,B):t, type(B,box).
        pos(ID,x):t+1 ~ uniform(~=(pos(B,x):t+1) - Dx/2, ~=(pos(B,x):t+1) + Dx/2) <-
            ~=(inside(ID,B):t) = true, size(B,Dx,_,_).
        pos_vel(ID,z):t+1 ~ gaussian([P + Dt*V - 0.5*G*Dt**2, V - G*Dt], Cov) <-
            pos_vel(ID,z):t ~= (P,V), deltaT(Dt), gravity(G), cov(Cov),
            not(~=(inside(ID,_):t) = true), not(on(ID,_):t).

        inside(ID,B):t+1 ~ val(true) <- ~=(inside(ID,B):t) = true.
        on(cube,crate):0.
        on(A,B):t+1 <- on(A,B):t, not(inside(A,B):t+1 ~= true).
        pos(crate,x):t+1 ~ val(5).
        pos_vel(ID,z):0 ~ val((10,0)) <- member(ID, [cube,ball]).
        type(crate,box). size(crate,2,1,1). gravity(10). cov([0.01,0,0,0.01]).
        """
    ).filter(20_000, rng=0)
    belief.step(dt=0.5)
    belief.step(dt=0.5)
    assert_near(belief.probability("inside(cube,crate):t ~= true"), 1 - 0.7**2)
    assert_near(belief.probability("pos(cube,x):t ~= X, X > 5.5"), 0.3 / 4)
    assert_near(belief.expectation("pos_vel(ball,z):t"), [5, -10])
    assert belief.probability("pos_vel(cube,z):t ~= _").value == 0
