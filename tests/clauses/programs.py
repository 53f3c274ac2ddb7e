"""The programs that both the tests and the benchmarks run."""

PEOPLE = """
n ~ poisson(6).
pos(P) ~ contUniform(1,10) := n ~= N, between(1,N,P).
left := pos(_) ~= X, X < 2.
"""

WALK = """
x(0) ~ gaussian(0,1).
x(T) ~ gaussian(M,1) := T > 0, S is T-1, x(S) ~= M.
far := x(10) ~= X, X > 3.
"""

URN = """
k ~ uniform([1,2,3,4,5,6,7,8,9,10]).
d(_) ~ uniform(L) := k ~= K, findall(I,between(1,K,I),L).
"""

LEVEL = """
level:0 ~ gaussian(0,1).
level:t+1 ~ gaussian(M,0.1) := level:t ~= L, action(pour(D)), M is L+D.
level:t+1 ~ gaussian(L,0.1) := level:t ~= L.
observation(gauge):t+1 ~ gaussian(L,0.5) := level:t+1 ~= L.
"""

# Each object has a position and a velocity on three axes, and is born when first observed.
_OBJECTS = """
noise([A,B,B,C]) :- deltaT(D), A is 0.5*D^3/3, B is 0.5*D^2/2, C is 0.5*D.
object(I):t+1 ~ indepGaussians([([X,0],P), ([Y,0],P), ([Z,0],P)]) :=
    observation(object(I)) ~= (X,Y,Z), \\+ object(I):t ~= _, P = [0.25,0,0,1].
observation(object(I)):t+1 ~ finite([1:_]) := \\+ object(I):t ~= _.
"""
_MOVE = """object(I):t ~= (X,U,Y,V,Z,W), deltaT(D), noise(Q),
    NX is X+D*U, NY is Y+D*V, NZ is Z+D*W"""

BOOTSTRAP_OBJECTS = f"""{_OBJECTS}
object(I):t+1 ~ indepGaussians([([NX,U],Q), ([NY,V],Q), ([NZ,W],Q)]) := {_MOVE}.
observation(object(I)):t+1 ~ gaussian([X,Y,Z], [0.25,0,0, 0,0.25,0, 0,0,0.25]) :=
    object(I):t+1 ~= (X,_,Y,_,Z,_).
"""

PROPOSED_OBJECTS = f"""{_OBJECTS}
object(I):t+1 ~ val(S) := proposal(I):t+1 ~= [S,_].
object(I):t+1 ~ indepGaussians([([NX,U],Q), ([NY,V],Q), ([NZ,W],Q)]) := {_MOVE}.
proposal(I):t+1 ~ logIndepOptimalProposals([
        ([NX,U], Q, [1,0], [0.25], [OX]),
        ([NY,V], Q, [1,0], [0.25], [OY]),
        ([NZ,W], Q, [1,0], [0.25], [OZ])]) :=
    observation(object(I)) ~= (OX,OY,OZ), {_MOVE}.
observation(object(I)):t+1 ~ logfinite([L:_]) := proposal(I):t+1 ~= [_,L].
"""
