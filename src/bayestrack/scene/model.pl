% Objects on tables and in boxes, seen or hidden: the relational model of Nitti et al., section 3.2.
% Copy this file, change it, and give it to SceneTracker(model=...).
%
% Metres and seconds; z is up. An object is a box along the world's axes.
%
% The state of an object O:
%   looks(O)    (Type, Color, Size, Noise), from its latest detection
%   centre(O)   (X,Y,Z); pos(O) adds the detector's noise to it
%   vel(O)      (U,V,W); for a hidden object, relative to what carries it
%   support(O)  on(B), inside(B), held or falling
%
% The tracker adds the facts floor(Height) and fixture(Name, Centre, Size), and in each step:
%   observation(detection(K)) ~= (Type, Color, Centre, Size, Noise)
%   action(continues(K, J))      detection K has the track of the last step's detection J
%   action(appears(K, Name))     it has not; if the object is new, this will be its name
%   action(eye(Point))           where the camera is, if its view is known
%   observation(rest) ~= unseen  nothing else was detected
% It also provides in_view(Point), and blocks(Eye, Point, Centre, Size) for a box in the way.

:- dynamic floor/1, fixture/3.

gravity(9.81).
falls_in(0.3).          % chance a step that a hidden object on a box drops into it
grabbed(0.03).          % chance that an object vanishes because a hand has taken it
phantom(0.02).          % chance that an object seen only once was never there
rate(pick_up, 0.003).   % a second, as are the next two
rate(let_go, 1.0).
rate(detection, 3.0).   % of an object in plain sight
hand_speed(0.25).
slowing(0.1).           % speed that a sliding object loses in a second, on average
smoothing(0.25).        % seconds over which a velocity is averaged
reach(0.15).            % how far from where it was expected an object commonly reappears
elsewhere(0.001).       % density, a cubic metre, of its reappearing anywhere else
newcomer(0.001).        % density of a new object with the same looks
nearness(0.15).         % the widest gap between objects that are near


% ---------------------------------------------------------------- What users ask about

object(O):t  := looks(O):t ~= _.
type(O, T)   := looks(O):t ~= (T,_,_,_).
color(O, C)  := looks(O):t ~= (_,C,_,_).
size(O, S)   := looks(O):t ~= (_,_,S,_).
visible(O):t := detected(O,_):t.
held(O):t    := support(O):t ~= held.
falling(O):t := support(O):t ~= falling.
on(O, B):t   := support(O):t ~= on(B).

inside(O, B):t := support(O):t ~= inside(B).
inside(O, B):t := inside(O, C):t, inside(C, B):t.

carries(B, O):t := on(O, B):t ; support(O):t ~= inside(B).
carries(B, O):t := carries(C, O):t, carries(B, C):t.

left(A, B):t  := centre(A):t ~= (XA,_,_), centre(B):t ~= (XB,_,_), XA < XB.
right(A, B):t := left(B, A):t.

near(A, B):t :=
    centre(A):t ~= (XA,YA,ZA), size(A, (LA,WA,HA)),
    centre(B):t ~= (XB,YB,ZB), size(B, (LB,WB,HB)), A \= B, nearness(Gap),
    max(0, abs(XA-XB) - (LA+LB)/2)**2 + max(0, abs(YA-YB) - (WA+WB)/2)**2
        + max(0, abs(ZA-ZB) - (HA+HB)/2)**2 < Gap**2.

pos(O):t ~ indepGaussians([(X,N*N), (Y,N*N), (Z,N*N)]) :=
    centre(O):t ~= (X,Y,Z), looks(O):t ~= (_,_,_,N).


% ---------------------------------------------------------------- What happens to a hidden object

followed(O, K):t+1 := action(continues(K, J)), source(J):t ~= O.

% Lost objects are those without a track. One of them may yet explain a detection.
lost(O):t+1 := object(O):t, \+ followed(O,_):t+1, \+ unreal(O):t+1.
unreal(O):t+1 := visible(O):t, \+ confirmed(O):t, \+ followed(O,_):t+1, phantom(P), true(P).

% Noise could make objects seem to carry one another in a ring.
event(O):t+1 ~ val(falling) := lost(O):t+1, carries(O, O):t.
% An object stays inside a box until it is seen again.
event(O):t+1 ~ val(inside(B)) := lost(O):t+1, support(O):t ~= inside(B), remains(B):t+1.
% Property 3: only an object that is on a box can fall into it.
event(O):t+1 ~ finite([P:inside(B), 1-P:on(B)]) :=
    lost(O):t+1, on(O, B):t, remains(B):t+1, type(B, box),
    size(O, Size), size(B, Room), fits(Size, Room), falls_in(P).
% Property 1: an object that is on another does not fall.
event(O):t+1 ~ finite([P:held, 1-P:on(B)]) :=
    lost(O):t+1, on(O, B):t, remains(B):t+1,
    ( visible(O):t -> grabbed(P) ; chance(pick_up, P) ).
event(O):t+1 ~ finite([P:falling, 1-P:held]) := lost(O):t+1, held(O):t, chance(let_go, P).
event(O):t+1 ~ val(falling) := lost(O):t+1.

remains(B):t+1 := B = floor ; fixture(B,_,_) ; object(B):t, \+ unreal(B):t+1.

% guess(O) is (Centre, Velocity, Support) before the new detections are explained.

% Property 4: an object in a box is anywhere on its bottom, wherever the box goes.
guess(O):t+1 ~ val(((X+DX, Y+DY, Z-HB/2+H/2), (0,0,0), inside(B))) :=
    event(O):t+1 ~= inside(B), expected(B, (X,Y,Z)),
    size(O, (L,W,H)), size(B, (LB,WB,HB)), RX is max(0, LB-L)/2, RY is max(0, WB-W)/2,
    sample(contUniform(-RX, RX, -RY, RY), (DX,DY)).

% An object goes along with what it is on, and may slide off it.
guess(O):t+1 ~ val(((X,Y,Z), (U,V,0), Support)) :=
    event(O):t+1 ~= on(B), slide(O):t+1 ~= (U,V), deltaT(Dt),
    centre(O):t ~= (X0,Y0,Z0), body(B, (XB0,YB0,ZB0), Top), expected(B, (XB,YB,ZB)),
    X is X0 + XB-XB0 + U*Dt, Y is Y0 + YB-YB0 + V*Dt, Z is Z0 + ZB-ZB0,
    ( over((X,Y,Z), (XB,YB,ZB), Top) -> Support = on(B) ; Support = falling ).

% A hand that has just taken an object may carry it far.
guess(O):t+1 ~ val((Centre, Velocity, held)) :=
    event(O):t+1 ~= held, \+ held(O):t, centre(O):t ~= Centre,
    sample(indepGaussians([(0,1), (0,1), (0.2,0.01)]), Velocity).

% A hand cancels gravity, and wanders. It forgets its velocity in about a second.
guess(O):t+1 ~ val(((X,Y,max(Z, Rest)), (U,V,W), held)) :=
    event(O):t+1 ~= held, centre(O):t ~= (X0,Y0,Z0), vel(O):t ~= (U0,V0,W0), deltaT(Dt),
    hand_speed(S), K is exp(-Dt), Q is S*S*(1 - K*K),
    sample(indepGaussians([(K*U0,Q), (K*V0,Q), (K*W0,Q)]), (U,V,W)),
    X is X0 + U*Dt, Y is Y0 + V*Dt, Z is Z0 + W*Dt,
    landing(O, (X,Y,Z0), Rest, _).

% Property 2: an object with nothing under it falls until it meets another, or the floor.
guess(O):t+1 ~ val(((X,Y,max(Z, Rest)), Velocity, Support)) :=
    event(O):t+1 ~= falling, centre(O):t ~= (X0,Y0,Z0), vel(O):t ~= (U0,V0,W0),
    deltaT(Dt), gravity(G), Q is 0.05*Dt,
    sample(indepGaussians([(U0,Q), (V0,Q), (W0,Q)]), (U,V,W)),
    Airborne is min(Dt, 0.4),
    X is X0 + U*Airborne, Y is Y0 + V*Airborne, Z is Z0 + W*Dt - 0.5*G*Dt**2, Down is W - G*Dt,
    landing(O, (X,Y,Z0), Rest, B),
    ( Z > Rest -> Velocity = (U,V,Down), Support = falling ; Velocity = (0,0,0), Support = on(B) ).

% An object that was moving when last seen, by more than the noise explains, slides on for a while.
slide(O):t+1 ~ finite([P:(U,V), 1-P:(0,0)]) :=
    event(O):t+1 ~= on(B), visible(O):t, vel(O):t ~= (UO,VO,_),
    ( vel(B):t ~= (UB,VB,_) -> true ; UB = 0, VB = 0 ),
    looks(O):t ~= (_,_,_,Noise), smoothing(T), deltaT(Dt), Q is 2*(Noise/(T+Dt))**2,
    P is 1/(1 + 50*exp(-((UO-UB)**2 + (VO-VB)**2)/(2*Q))),
    sample(indepGaussians([(UO-UB,Q), (VO-VB,Q)]), (U,V)).
% It stops at some moment, which is the later the faster it goes.
slide(O):t+1 ~ finite([P:(0,0), 1-P:(U,V)]) :=
    event(O):t+1 ~= on(_), vel(O):t ~= (U,V,_), slowing(A), deltaT(Dt),
    P is 1 - exp(-A*Dt/(sqrt(U*U + V*V) + 0.01)).

expected(B, Centre) :-
    ( followed(B, K):t+1 -> observation(detection(K)) ~= (_,_,Centre,_,_)
    ; guess(B):t+1 ~= (Guess,_,_) -> Centre = Guess
    ; body(B, Centre, _) ).


% ---------------------------------------------------------------- Which object is each detection?

source(K):t+1 ~ val(O) := followed(O, K):t+1.
source(K):t+1 ~ propfinite(Likely) :=
    options(K):t+1 ~= Options, sum_prob(Options, Total),
    findall(W:O, (member(W:O, Options), W > 0.002*Total), Likely).

options(K):t+1 ~ val([New:Name | Known]) :=
    action(appears(K, Name)), newcomer(New), findall(W:O, explains(O, K, W), Known).

% The likelihood of a detection if it comes from a lost object that no earlier one has claimed.
explains(O, K, W) :-
    observation(detection(K)) ~= (Type, Color, (X,Y,Z), _, Noise),
    lost(O):t+1, looks(O):t ~= (Type, Known, _, Before),
    \+ ( action(appears(J,_)), J < K, source(J):t+1 ~= O ),
    guess(O):t+1 ~= ((GX,GY,GZ),_,_), D2 is (X-GX)**2 + (Y-GY)**2 + (Z-GZ)**2,
    deltaT(Dt), reach(Reach), elsewhere(Far),
    bell(D2, Noise**2 + Before**2 + (0.1*Dt)**2, Exact),
    bell(D2, Reach**2 + (0.2*Dt)**2, Close),
    ( ( Color = Known ; Color = unknown ; Known = unknown ) -> Alike = 1 ; Alike = 1.0e-6 ),
    % Being detected again is usual, whereas a return from hiding takes a second or so.
    ( visible(O):t -> Usual is 1/min(1, Dt + 0.001) ; Usual = 1 ),
    W is Alike*(Usual*(0.8*Exact + 0.2*Close) + Far).

% The source is drawn in proportion to its likelihood, which leaves their sum as the weight.
observation(detection(K)):t+1 ~ finite([Total:_]) :=
    options(K):t+1 ~= Options, sum_prob(Options, Total).
% A hand may take a followed object anywhere, so its position favours no particle.
observation(detection(_)):t+1 ~ val(_).

% Each object that should be in view, and is not, counts against the particle.
observation(rest):t+1 ~ logfinite([-Rate*Dt*N : _]) :=
    findall(O, missed(O), Missed), length(Missed, N), rate(detection, Rate), deltaT(Dt).

missed(O) :-
    action(eye(Eye)), hidden(O):t+1, \+ support(O):t+1 ~= inside(_),
    centre(O):t+1 ~= Point, in_view(Point),
    \+ ( next_body(B, Centre, Size), B \= O, blocks(Eye, Point, Centre, Size) ).


% ---------------------------------------------------------------- The next state

detected(O, K):t+1 := observation(detection(K)) ~= _, source(K):t+1 ~= O.
hidden(O):t+1      := lost(O):t+1, \+ detected(O,_):t+1.
confirmed(O):t+1   := detected(O,_):t+1, object(O):t.

looks(O):t+1 ~ val((Type, Color, Size, Noise)) :=
    detected(O, K):t+1, observation(detection(K)) ~= (Type, Seen, _, Size, Noise),
    ( Seen = unknown, looks(O):t ~= (_,Known,_,_) -> Color = Known ; Color = Seen ).
looks(O):t+1 ~ val(Looks) := hidden(O):t+1, looks(O):t ~= Looks.

centre(O):t+1 ~ val(Centre) := detected(O, K):t+1, observation(detection(K)) ~= (_,_,Centre,_,_).
% If what carries a hidden object turns up somewhere else, the object is there too.
centre(O):t+1 ~ val((X + XB-GX, Y + YB-GY, Z + ZB-GZ)) :=
    hidden(O):t+1, event(O):t+1 ~= Event, ( Event = on(B) ; Event = inside(B) ), lost(B):t+1,
    guess(O):t+1 ~= ((X,Y,Z),_,_), guess(B):t+1 ~= ((GX,GY,GZ),_,_), centre(B):t+1 ~= (XB,YB,ZB).
centre(O):t+1 ~ val(Centre) := hidden(O):t+1, guess(O):t+1 ~= (Centre,_,_).

vel(O):t+1 ~ val(Velocity) := hidden(O):t+1, guess(O):t+1 ~= (_,Velocity,_).
vel(O):t+1 ~ val((U + (X-X0 - U*Dt)/Span, V + (Y-Y0 - V*Dt)/Span, W + (Z-Z0 - W*Dt)/Span)) :=
    detected(O,_):t+1, visible(O):t, vel(O):t ~= (U,V,W),
    centre(O):t ~= (X0,Y0,Z0), centre(O):t+1 ~= (X,Y,Z), deltaT(Dt), smoothing(T), Span is T + Dt.
vel(O):t+1 ~ val((0,0,0)) := detected(O,_):t+1.

% What supports a detected object follows from where it is.
support(O):t+1 ~ val(Support) := hidden(O):t+1, guess(O):t+1 ~= (_,_,Support).
support(O):t+1 ~ val(inside(B)) :=
    detected(O,_):t+1, boxed(O, B, Width), \+ ( boxed(O, _, Less), Less < Width ).
support(O):t+1 ~ val(on(B)) :=
    detected(O,_):t+1, next_body(O, Centre, Size), Centre = (_,_,Z), Size = (_,_,H),
    findall(Top-C, ( next_body(C, Below, Extent), C \= O, under(Centre, Size, Below, Extent, Top) ), Tops),
    highest(Tops, Surface-B), margin(O, Margin), Z - H/2 < Surface + Margin.
% In mid-air, it is probably falling if it is going down fast, or has just lost its support.
support(O):t+1 ~ finite([P:falling, 1-P:held]) :=
    detected(O,_):t+1, vel(O):t+1 ~= (_,_,W),
    ( ( W < -0.4 ; W < 0.05, ( on(O,_):t ; falling(O):t ) ) -> P = 0.9 ; P = 0 ).

boxed(O, B, Width) :-
    looks(B):t+1 ~= (box,_,Room,_), B \= O, next_body(O, Centre, Size), fits(Size, Room),
    centre(B):t+1 ~= Box, over(Centre, Box, Room), margin(O, Margin),
    Centre = (_,_,Z), Size = (_,_,H), Box = (_,_,ZB), Room = (Width,_,HB),
    Z > ZB - HB/2, Z - H/2 < ZB + HB/2 - Margin.

margin(O, Margin) :- looks(O):t+1 ~= (_,_,_,Noise), Margin is 0.005 + 2.5*Noise.


% ---------------------------------------------------------------- Geometry

body(floor, (0,0,0), (inf,inf,0)).
body(B, Centre, Size) :- fixture(B, Centre, Size).
body(B, Centre, Size) :- centre(B):t ~= Centre, looks(B):t ~= (_,_,Size,_).

next_body(B, Centre, Size) :- fixture(B, Centre, Size).
next_body(B, Centre, Size) :- centre(B):t+1 ~= Centre, looks(B):t+1 ~= (_,_,Size,_).

% The height at which O's centre would rest if it dropped from a point, and what it would be on.
landing(O, Point, Rest, B) :-
    size(O, Size), Size = (_,_,H),
    findall(Top-C, ( body(C, Below, Extent), C \= floor, C \= O, under(Point, Size, Below, Extent, Top) ), Tops),
    highest(Tops, Surface-B), Rest is Surface + H/2.

under(Point, (_,_,H), Centre, Size, Top) :-
    over(Point, Centre, Size), Point = (_,_,Z), Centre = (_,_,ZB), Size = (_,_,HB),
    Top is ZB + HB/2, Top < Z + 0.02, ZB - HB/4 < Z - H/2.

highest([], Height-floor) :- floor(Height).
highest([Top-B | Rest], Best) :-
    highest(Rest, Other-C), ( Top > Other -> Best = Top-B ; Best = Other-C ).

over((X,Y,_), (XB,YB,_), (L,W,_)) :- abs(X-XB) =< L/2, abs(Y-YB) =< W/2.
fits((L,W,_), (LB,WB,_)) :- L < LB, W < WB.

bell(Distance2, Variance, Density) :- Density is exp(-Distance2/(2*Variance)) / (2*pi*Variance)**1.5.
chance(Event, P) :- rate(Event, Rate), deltaT(Dt), P is 1 - exp(-Rate*Dt).
