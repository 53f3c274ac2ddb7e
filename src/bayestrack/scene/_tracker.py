"""The scene's filter: it hands detections to the clause model, and reads objects back."""

import math
from collections.abc import Hashable, Iterable, Sequence
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayestrack import clauses
from bayestrack._types import FilePath, Seed
from bayestrack.clauses import Answers, Belief, Compound, Estimate
from bayestrack.scene._records import Detection, Fixture, Identity, SceneObject
from bayestrack.scene._view import CameraView, Sight, blocks

MAX_DETECTIONS = 50
_NEGLIGIBLE = 1e-6
_UNKNOWN = "unknown"


def model_text() -> str:
    """The clauses of the default model, to read, or to save and change."""
    return files(__package__).joinpath("model.pl").read_text(encoding="utf-8")


class _Track(NamedTuple):
    number: int  # of its detection in the last step
    name_if_new: str


class SceneTracker:
    """Keeps objects known while they are hidden, from the detections of any detector.

    Each particle holds a whole scene: where each object is, what supports it, and which object
    each track belongs to. The physics and the data association are clauses; see `model_text`.

    Parameters
    ----------
    fixtures : list of Fixture
        Tables and shelves.
    floor : float
        Its height.
    n_particles : int
    model : path, optional
        A clause file to use in place of the default.
    rng : int or Generator, optional

    Examples
    --------
    >>> tracker = SceneTracker([Fixture("table", (0, 0, 0.7), (1, 1, 0.04))], rng=0)
    >>> cup = Detection((0.1, 0, 0.77), (0.08, 0.08, 0.1), "cup", "red")
    >>> tracker.update([cup], dt=0.1)[0].name
    'cup1'
    >>> tracker.update([], dt=0.1)
    ()
    >>> tracker.probability("on(cup1, table):t").value > 0.9
    True
    """

    def __init__(
        self,
        fixtures: Sequence[Fixture] = (),
        *,
        floor: float = 0.0,
        n_particles: int = 1000,
        model: FilePath | None = None,
        rng: Seed = None,
    ) -> None:
        self.fixtures = tuple(_all_of(Fixture, fixtures, "fixtures"))
        self.floor = float(floor)
        self._names = {"floor", *[fixture.name for fixture in self.fixtures]}
        if len(self._names) <= len(self.fixtures):
            raise ValueError("each fixture needs a name of its own, and none may be 'floor'")
        if not math.isfinite(self.floor):
            raise ValueError(f"floor must be a finite height, not {floor}")
        facts = [Compound("floor", self.floor)]
        facts += [Compound("fixture", f.name, f.position, f.size) for f in self.fixtures]
        text = model_text() if model is None else Path(model).read_text(encoding="utf-8")
        self._sight = Sight()
        program = clauses.parse(
            "\n".join([text, *[f"{fact}." for fact in facts]]),
            file=str(model or "model.pl"),
            builtins={"in_view": self._sight, "blocks": blocks},
        )
        self._belief = program.filter(n_particles, rng=rng)
        self._tracks: dict[Hashable, _Track] = {}

    @property
    def belief(self) -> Belief:
        """The filter itself, for expectations and particles of any variable."""
        return self._belief

    def update(
        self, detections: Iterable[Detection], dt: float, view: CameraView | None = None
    ) -> tuple[Identity, ...]:
        """Take one step, and say which object each detection is.

        Parameters
        ----------
        detections : list of Detection
            All that were made in this frame; there may be none.
        dt : float
            The seconds since the last update.
        view : CameraView, optional
            With it, an object that should be in sight and is not detected counts as evidence.
        """
        seen = _all_of(Detection, detections, "detections")
        tracks = [detection.track for detection in seen if detection.track is not None]
        if len(set(tracks)) < len(tracks):
            raise ValueError("two detections of one frame have the same track")
        if len(seen) > MAX_DETECTIONS:
            raise ValueError(f"{len(seen)} detections are past the limit of {MAX_DETECTIONS}")
        if view is not None and not isinstance(view, CameraView):
            raise TypeError(f"view must be a CameraView, not {type(view).__name__}")
        numbered = self._number(seen)
        observations: dict[Any, Any] = {}
        actions = []
        for detection, (number, name) in zip(seen, numbered, strict=True):
            looks = (detection.type, detection.color or _UNKNOWN)
            shape = (detection.position, detection.size, detection.noise)
            observations[f"detection({number})"] = (*looks, *shape)
            if before := self._tracks.get(detection.track):
                actions.append(Compound("continues", number, before.number))
            else:
                actions.append(Compound("appears", number, name))
        if view is not None:
            observations["rest"] = "unseen"
            actions.append(Compound("eye", view.eye))
        self._sight.view = view
        self._belief.step(observations, actions, float(dt))
        self._tracks = {
            d.track: t for d, t in zip(seen, numbered, strict=True) if d.track is not None
        }
        identities = tuple(self._identity(track) for track in numbered)
        self._names.update(identity.name for identity in identities)
        return identities

    def _number(self, seen: list[Detection]) -> list[_Track]:
        """Number the detections, and reserve a name for each that may be a new object."""
        fresh = [detection for detection in seen if detection.track not in self._tracks]
        taken, gaps = set(self._names), [0.0] * len(seen)
        if fresh:
            taken.update(self._belief.answers("object(O):t"))
        if len({detection.type for detection in fresh}) < len(fresh):
            known = [
                (kind, self._belief.expectation(f"{Compound('centre', name)}:t").value)
                for name, kind in self._belief.answers("type(O, T)")
            ]
            gaps = [
                min((math.dist(d.position, at) for kind, at in known if kind == d.type), default=0)
                for d in seen
            ]
        # They claim objects in turn, so the clearest match goes first; the least clear is the
        # likeliest to be new, and gets the first free name.
        places = range(len(seen))
        numbers = {place: k for k, place in enumerate(sorted(places, key=lambda p: gaps[p]))}
        names = {}
        for place in sorted(places, key=lambda p: -gaps[p]):
            kind, before = seen[place].type, self._tracks.get(seen[place].track)
            free = (name for k in count(1) if (name := f"{kind}{k}") not in taken)
            names[place] = before.name_if_new if before else next(free)
            taken.add(names[place])
        return [_Track(numbers[place], names[place]) for place in places]

    def _identity(self, track: _Track) -> Identity:
        answers = self.answers(f"source({track.number}):t ~= O")
        chances = {name: estimate.value for name, estimate in answers.items()}
        name = next(iter(chances))
        return Identity(name, chances[name], chances, chances.get(track.name_if_new, 0.0))

    def objects(self, min_probability: float = 0.1) -> dict[str, SceneObject]:
        """The objects, seen or hidden, by name, that exist with at least this probability."""
        return _objects(self._belief, min_probability)

    def predict(self, dt: float, min_probability: float = 0.1) -> dict[str, SceneObject]:
        """The objects in `dt` seconds, if none is seen. The tracker stays as it is."""
        ahead = self._belief.copy()
        ahead.step(dt=dt)
        return _objects(ahead, min_probability)

    def probability(self, query: str) -> Estimate:
        """The probability of a goal, such as ``"inside(cube1, box1):t"``."""
        return self._belief.probability(query)

    def answers(self, query: str) -> Answers:
        """Each answer to a goal, such as ``"color(X, red), near(X, _G):t, type(_G, glass)"``.

        Answers with a probability below one in a million are left out.
        """
        answers = self._belief.answers(query)
        return Answers(
            answers.variables, {a: e for a, e in answers.items() if e.value >= _NEGLIGIBLE}
        )


def _all_of(kind: type, items: Any, name: str) -> list[Any]:
    found = list(items) if isinstance(items, Iterable) else [None]
    if not all(isinstance(item, kind) for item in found):
        raise TypeError(f"{name} must be a list of {kind.__name__}, not {items!r}")
    return found


def _objects(belief: Belief, min_probability: float) -> dict[str, SceneObject]:
    looks: dict[str, Any] = {}
    for name, *likeliest in belief.answers("type(O, T), color(O, C)"):
        looks.setdefault(name, likeliest)
    visible = belief.answers("visible(O):t")
    every_weight = belief.weights
    objects = {}
    for name, (kind, color) in sorted(looks.items()):
        cloud = belief.particles(f"{Compound('pos', name)}:t")
        exists = ~np.isnan(cloud[:, 0])
        cloud, weights = cloud[exists], every_weight[exists]
        probability = min(float(weights.sum()), 1.0)
        if probability >= min_probability:
            weights /= weights.sum()
            objects[name] = SceneObject(
                name,
                kind,
                None if color == _UNKNOWN else color,
                belief.expectation("S", f"size({Compound(name)}, S)").value,
                probability,
                name in visible and visible[name].value > 0.5 * probability,
                weights @ cloud,
                cloud,
                weights,
            )
    return objects
