% The predicates that every program has. A program's own definitions outrank them.

append([], L, L).
append([H|T], L, [H|R]) :- append(T, L, R).

append([], []).
append([L|Ls], All) :- append(Ls, Rest), append(L, Rest, All).

memberchk(X, L) :- member(X, L), !.

select(X, [X|T], T).
select(X, [H|T], [H|R]) :- select(X, T, R).

permutation([], []).
permutation(L, [H|T]) :- select(H, L, R), permutation(R, T).

% A recursion would part the worlds at every item; findall parts them only by the length.
delete(L, X, R) :- findall(H, (member(H, L), H \= X), R).
subtract(A, B, R) :- findall(H, (member(H, A), \+ member(H, B)), R).
intersection(A, B, R) :- findall(H, (member(H, A), \+ \+ member(H, B)), R).

union(A, B, U) :- subtract(A, B, Only), append(Only, B, U).

subset(A, B) :- subtract(A, B, []).

last(L, X) :- reverse(L, [X|_]).

nth(I, L, X) :- nth1(I, L, X).
nth0(I, L, X, Rest) :- append(Before, [X|After], L), length(Before, I), append(Before, After, Rest).
nth1(I, L, X, Rest) :- nth0(J, L, X, Rest), I is J + 1.

flatten(X, [X]) :- var(X), !.
flatten([], []) :- !.
flatten([H|T], F) :- !, flatten(H, A), flatten(T, B), append(A, B, F).
flatten(X, [X]).

numlist(Low, High, L) :- findall(X, between(Low, High, X), L).
sumlist(L, S) :- sum_list(L, S).
list_to_set(L, S) :- remove_duplicates(L, S).
max_member(X, L) :- msort(L, Sorted), last(Sorted, X).
min_member(X, L) :- msort(L, [X|_]).
sum_prob(L, S) :- findall(P, member(P:_, L), Ps), sum_list(Ps, S).

pairs_keys_values([], [], []).
pairs_keys_values([K-V|Ps], [K|Ks], [V|Vs]) :- pairs_keys_values(Ps, Ks, Vs).
pairs_keys(Ps, Ks) :- pairs_keys_values(Ps, Ks, _).
pairs_values(Ps, Vs) :- pairs_keys_values(Ps, _, Vs).

succ(X, Y) :- ( var(X) -> Y > 0, X is Y - 1 ; Y is X + 1 ).
plus(X, Y, Z) :- ( var(X) -> X is Z - Y ; var(Y) -> Y is Z - X ; Z is X + Y ).
ignore(G) :- ( call(G) -> true ; true ).
_ ^ G :- call(G).

maplist(_, []).
maplist(G, [A|As]) :- call(G, A), maplist(G, As).
maplist(_, [], []).
maplist(G, [A|As], [B|Bs]) :- call(G, A, B), maplist(G, As, Bs).
maplist(_, [], [], []).
maplist(G, [A|As], [B|Bs], [C|Cs]) :- call(G, A, B, C), maplist(G, As, Bs, Cs).

foldl(_, [], V, V).
foldl(G, [X|Xs], V0, V) :- call(G, X, V0, V1), foldl(G, Xs, V1, V).

include(G, L, Kept) :- findall(X, (member(X, L), once(call(G, X))), Kept).
exclude(G, L, Kept) :- findall(X, (member(X, L), \+ call(G, X)), Kept).

aggregate_all(count, G, N) :- findall(x, G, L), length(L, N).
aggregate_all(sum(E), G, S) :- findall(E, G, L), sum_list(L, S).
aggregate_all(max(E), G, M) :- findall(E, G, L), max_list(L, M).
aggregate_all(min(E), G, M) :- findall(E, G, L), min_list(L, M).
aggregate_all(max(E, W), G, max(M, Best)) :-
    findall(K-W, (G, K is -E), L), keysort(L, [Least-Best|_]), M is -Least.
aggregate_all(min(E, W), G, min(M, Best)) :- findall(K-W, (G, K is E), L), keysort(L, [M-Best|_]).
aggregate_all(bag(E), G, L) :- findall(E, G, L).
aggregate_all(set(E), G, S) :- findall(E, G, L), sort(L, S).

% One list for each binding of the variables that are neither in the template nor before a ^.
bagof(T, G, L) :-
    '$quantified'(G, T, Bound), term_variables(Bound, Own), term_variables(G, All),
    '$others'(All, Own, Free),
    findall(Free-T, G, Pairs), findall(K, member(K-_, Pairs), Keys), sort(Keys, Distinct),
    member(Free, Distinct), findall(X, member(Free-X, Pairs), L).
setof(T, G, S) :- bagof(T, G, L), sort(L, S).

'$quantified'(G, T, Bound) :- ( nonvar(G), G = V^Inner -> '$quantified'(Inner, V-T, Bound) ; Bound = T ).
'$others'([], _, []).
'$others'([V|Vs], Own, Free) :-
    ( member(W, Own), W == V -> Free = Rest ; Free = [V|Rest] ), '$others'(Vs, Own, Rest).

% For a head such as x(T+1): T from the argument, and the argument from T once the body has run.
'$unshift'(Argument, T, K) :-
    ( number(Argument) -> T is Argument - K ; var(Argument) -> true ; Argument = T+K ).
'$shift'(Argument, T, K) :- ( var(Argument) -> Argument is T + K ; true ).

random(X) :- X is random.
random(Low, High, X) :-
    ( integer(Low), integer(High) -> Last is High - 1, sample(uniform(Low:Last), X)
    ; sample(uniform(Low, High), X) ).
random_between(Low, High, X) :- sample(uniform(Low:High), X).
random_member(X, L) :- sample(uniform(L), X).
