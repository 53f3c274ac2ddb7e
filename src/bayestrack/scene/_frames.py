"""The scene from frames: pose trackers below, the clause filter above (Nitti et al., section 4)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._frames import as_rgb
from bayestrack._types import FilePath, Floats, Image, Seed
from bayestrack.clauses import Answers, Estimate
from bayestrack.particle_filter import resample
from bayestrack.pose import Mesh, PinholeCamera, PoseEstimate, PoseTracker, as_pose
from bayestrack.scene._color_names import color_name
from bayestrack.scene._recognize import best_mesh, extent
from bayestrack.scene._records import Detection, Fixture, Identity, SceneObject
from bayestrack.scene._tracker import MAX_DETECTIONS, SceneTracker
from bayestrack.scene._view import CameraView

# The depth of a half-hidden object is unsure, so it is reported only above these confidences.
_TO_START, _TO_GO_ON = 0.8, 0.65
_STREAK = 3  # clear frames before a track begins: a corner that peeps out can mimic the whole
_N_POSITIONS = 100
_REACH = 0.04  # metres by which a cloud is widened, since an object shows only once it is out
_SWEEP_EVERY = 5  # frames between searches of the whole frame, in case the cloud is wrong
_LARGEST = 20.0  # metres


@dataclass(frozen=True, eq=False)
class Sighting:
    """One object that is seen in a frame.

    Attributes
    ----------
    identity : Identity
        Which object it is, with a probability for each name.
    type : str
        The key of its mesh.
    color : str or None
    pose : (4, 4) array
        World from object.
    estimate : PoseEstimate
        The pose tracker's own, in the camera's axes.
    """

    identity: Identity
    type: str
    color: str | None
    pose: Floats
    estimate: PoseEstimate


@dataclass(eq=False)
class _Watcher:
    """A pose tracker for one kind of look. Which object it is on is for the filter to say."""

    type: str
    color: str | None
    tracker: PoseTracker
    track: int | None = None  # while its object is reported
    streak: int = 0  # clear frames in a row, before that


class FrameTracker:
    """Keeps objects known while they are hidden, from a camera's frames and their meshes.

    Each object that is introduced gets a `PoseTracker`. Their poses, types and colors go up to a
    `SceneTracker`, and its clouds come back down to say where to look for those that are lost.

    Parameters
    ----------
    meshes : dict
        A `Mesh` in metres for each type, best with z up. The type ``"box"`` is an open container.
    camera : PinholeCamera or (3, 3) array
    fixtures, floor, n_particles, model, rng
        As for `SceneTracker`.

    Attributes
    ----------
    scene : SceneTracker
        For predictions and the filter itself.
    """

    def __init__(
        self,
        meshes: Mapping[str, Mesh],
        camera: PinholeCamera | ArrayLike,
        fixtures: Sequence[Fixture] = (),
        *,
        floor: float = 0.0,
        n_particles: int = 1000,
        model: FilePath | None = None,
        rng: Seed = None,
    ) -> None:
        self.meshes = _checked(meshes)
        self.camera = camera if isinstance(camera, PinholeCamera) else PinholeCamera(camera)
        self._rng = np.random.default_rng(rng)
        self.scene = SceneTracker(
            fixtures, floor=floor, n_particles=n_particles, model=model, rng=self._rng
        )
        self._watchers: list[_Watcher] = []
        self._view: Floats | None = None
        self._shape: tuple[int, ...] | None = None
        self._n_tracks = self._n_frames = 0

    def introduce(
        self,
        frame: ArrayLike,
        camera_from_world: ArrayLike,
        box: ArrayLike,
        type: str | None = None,
    ) -> Sighting:
        """Start to follow the object in a rough box, with the mesh that fits it best.

        Parameters
        ----------
        frame : array
            The first frame, or the one last given to `update`.
        camera_from_world : (4, 4) array
        box : (x, y, width, height)
        type : str, optional
            The mesh to use, if you know it.
        """
        image, view = as_rgb(frame, self._shape), as_pose(camera_from_world, "camera_from_world")
        if type is not None and type not in self.meshes:
            raise ValueError(
                f"there is no mesh of type {type!r}: choose one of {list(self.meshes)}"
            )
        if self._watchers and not np.allclose(view, np.asarray(self._view), atol=1e-6):
            raise ValueError(
                "the camera has moved since the last frame: give this one to update first"
            )
        if len(self._watchers) == MAX_DETECTIONS:
            raise ValueError(f"the scene is at its limit of {MAX_DETECTIONS} objects")
        meshes = {type: self.meshes[type]} if type else self.meshes
        kind, pose = best_mesh(image, box, meshes, self.camera, view, self.scene)
        mesh = self.meshes[kind]
        height = extent(mesh, np.linalg.inv(view) @ pose)[0][2] - self.scene.floor
        if height < -0.1:
            raise ValueError(
                f"the {kind} would be {-height:.2f} m under the floor: check that the world has z "
                "up, and that camera_from_world is not its inverse"
            )
        tracker = PoseTracker(image, pose, mesh=mesh, camera=self.camera, rng=self._rng)
        new = _Watcher(kind, color_name(image, pose, mesh, self.camera), tracker)
        if any(_coincide(new, other) for other in self._reporting()):
            raise ValueError(
                f"the {kind} in this box is followed already: introduce each object once"
            )
        self._watchers.append(new)
        self._begin_track(new)
        self._view, self._shape = view, image.shape
        return self._report(view, image, 0.0)[-1]

    def update(
        self, frame: ArrayLike, camera_from_world: ArrayLike, dt: float
    ) -> tuple[Sighting, ...]:
        """Take the next frame, `dt` seconds after the last, and return the objects seen in it."""
        image, view = as_rgb(frame, self._shape), as_pose(camera_from_world, "camera_from_world")
        self.camera.check_frame(image.shape)
        if not 0 <= dt < math.inf:
            raise ValueError(f"dt must be the seconds since the last frame, not {dt}")
        motion = None if self._view is None else view @ np.linalg.inv(self._view)
        self._view, self._shape, self._n_frames = view, image.shape, self._n_frames + 1
        reporting = self._reporting()
        waiting = [watcher for watcher in self._watchers if watcher.track is None]
        for watcher in reporting:
            if watcher.tracker.update(image, camera_motion=motion).confidence < _TO_GO_ON:
                watcher.track = None
        hidden = [o for o in self.scene.objects().values() if not o.visible] if waiting else []
        for watcher in waiting:
            alike = [other for other in self._reporting() if _looks_like(watcher, other)]
            estimate = watcher.tracker.update(
                image,
                positions=self._where_to_look(watcher, hidden, view),
                taken=[other.tracker.box for other in alike],
                camera_motion=motion,
            )
            watcher.streak = watcher.streak + 1 if estimate.confidence >= _TO_START else 0
            if watcher.streak >= _STREAK:
                self._begin_track(watcher)
        # Of two trackers on one object, the one that came to it later lets go.
        by_age = sorted(self._reporting(), key=lambda watcher: watcher.track or 0)
        for place, watcher in enumerate(by_age):
            if any(_coincide(watcher, older) for older in by_age[:place]):
                watcher.tracker.let_go()
                watcher.track = None
        return self._report(view, image, dt)

    def objects(self, min_probability: float = 0.1) -> dict[str, SceneObject]:
        """The objects, seen or hidden, as from `SceneTracker.objects`."""
        return self.scene.objects(min_probability)

    def probability(self, query: str) -> Estimate:
        """The probability of a goal, as from `SceneTracker.probability`."""
        return self.scene.probability(query)

    def answers(self, query: str) -> Answers:
        """Each answer to a goal, as from `SceneTracker.answers`."""
        return self.scene.answers(query)

    def _reporting(self) -> list[_Watcher]:
        return [watcher for watcher in self._watchers if watcher.track is not None]

    def _begin_track(self, watcher: _Watcher) -> None:
        self._n_tracks += 1
        watcher.track, watcher.streak = self._n_tracks, 0

    def _where_to_look(
        self, watcher: _Watcher, hidden: list[SceneObject], view: Floats
    ) -> Floats | None:
        """Places, in the camera's axes, from the clouds of the hidden objects that look alike."""
        clouds = [
            o.cloud[resample(o.weights, n=_N_POSITIONS, rng=self._rng)]
            for o in hidden
            if _looks_like(watcher, o)
        ]
        if not clouds or self._n_frames % _SWEEP_EVERY == 0:
            return None
        places = self._rng.normal(np.vstack(clouds), _REACH)
        return np.asarray(places @ view[:3, :3].T + view[:3, 3])

    def _report(self, view: Floats, image: Image, dt: float) -> tuple[Sighting, ...]:
        world, seen = np.linalg.inv(view), self._reporting()
        poses = [world @ watcher.tracker.estimate.pose for watcher in seen]
        detections = [
            Detection(
                *extent(w.tracker.mesh, pose),
                w.type,
                w.color,
                w.track,
                _deviation(w.tracker),
            )
            for w, pose in zip(seen, poses, strict=True)
        ]
        identities = self.scene.update(
            detections, dt, CameraView(self.camera.matrix, view, image.shape[1::-1])
        )
        return tuple(
            Sighting(identity, w.type, w.color, pose, w.tracker.estimate)
            for identity, w, pose in zip(identities, seen, poses, strict=True)
        )


def _looks_like(watcher: _Watcher, other: _Watcher | SceneObject) -> bool:
    return (watcher.type, watcher.color) == (other.type, other.color)


def _coincide(one: _Watcher, other: _Watcher) -> bool:
    mesh = one.tracker.mesh
    gap = (one.tracker.estimate.pose - other.tracker.estimate.pose)[:3] @ np.append(mesh.centre, 1)
    return _looks_like(one, other) and bool(np.linalg.norm(gap) < 0.4 * mesh.radius)


def _deviation(tracker: PoseTracker) -> float:
    """Of the mesh's centre, as a root mean square over the three axes."""
    arm = tracker.estimate.pose[:3, :3] @ tracker.mesh.centre
    slopes = np.hstack([np.eye(3), np.cross(arm, np.eye(3))])
    return math.sqrt(np.trace(slopes @ tracker.estimate.covariance @ slopes.T) / 3)


def _checked(meshes: Mapping[str, Mesh]) -> dict[str, Mesh]:
    named = dict(meshes) if isinstance(meshes, Mapping) else {}
    if not named or not all(
        isinstance(k, str) and k and isinstance(m, Mesh) for k, m in named.items()
    ):
        raise TypeError("meshes must be a dict from each type's name to its pose.Mesh")
    for kind, mesh in named.items():
        if 2 * mesh.radius > _LARGEST:
            raise ValueError(
                f"the mesh {kind!r} is {2 * mesh.radius:.3g} across, so its units may differ from "
                "the scene's: give it in metres"
            )
    return named
