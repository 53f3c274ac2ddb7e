"""The pose tracker that users call."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._frames import as_box
from bayestrack._types import Floats, Seed
from bayestrack.pose._belief import Belief
from bayestrack.pose._camera import PinholeCamera
from bayestrack.pose._edge_follower import EdgeFollower
from bayestrack.pose._fit import Fitter
from bayestrack.pose._follower import Follower
from bayestrack.pose._lines import Pixels, as_pixels
from bayestrack.pose._mesh import Mesh
from bayestrack.pose._numbers import as_numbers
from bayestrack.pose._rigid import as_pose, cross_matrix
from bayestrack.pose._start import Start, pose_in_box, pose_in_cloud
from bayestrack.pose._start_checks import check_start, start_box

_METHODS: dict[str, type[Follower | EdgeFollower]] = {"combined": Follower, "edges": EdgeFollower}


@dataclass(frozen=True)
class PoseEstimate:
    """Where the object is in one frame.

    Attributes
    ----------
    pose : (4, 4) array
        Camera from object, in the mesh's units. While the object is lost, the last that was seen.
    covariance : (6, 6) array
        Of the translation, then of a small rotation vector that multiplies the rotation from the
        left: both in the camera's axes. A turn about an axis of symmetry has the variance of a
        uniform angle; a hidden handle, or a second rotation that fits as well, widens it too.
    confidence : float
        From 0 to 1: how much of its usual outline and texture the object shows. Not a probability.
    visible : bool
        False when the object is lost; the confidence is then below 0.5.
    """

    pose: Floats
    covariance: Floats
    confidence: float
    visible: bool


class PoseTracker:
    """Track the 3D pose of a known rigid object through the frames of one camera.

    Parameters
    ----------
    first_frame : array
        RGB, RGBA or gray, as uint8.
    pose : (4, 4) array, optional
        Camera from object in the first frame. Give one of `pose`, `box` and `positions`.
    box : (x, y, width, height), optional
        A rough box around the object, in which its pose is searched for. While nothing in it
        fits the mesh, the object is not visible, and later frames are searched.
    positions : (n, 3) array, optional
        Places in the camera's axes, near which the mesh's centre is searched for.
    vertices, faces : arrays
        The object's triangles; or give a `Mesh` as `mesh`.
    camera_matrix, distortion : arrays
        As for `PinholeCamera`; or give one as `camera`.
    method : {"combined", "edges"}
        Color, edges and texture together; or the edge-only MH3DOT of Nitti et al.
    rng : seed or Generator, optional
        Chooses the hypotheses that are tried while the object is lost.

    Attributes
    ----------
    estimate : PoseEstimate
        The latest; at first, that of the first frame.
    mesh : Mesh
    camera : PinholeCamera
    """

    def __init__(
        self,
        first_frame: ArrayLike,
        pose: ArrayLike | None = None,
        *,
        box: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        vertices: ArrayLike | None = None,
        faces: ArrayLike | None = None,
        mesh: Mesh | None = None,
        camera_matrix: ArrayLike | None = None,
        distortion: ArrayLike | None = None,
        camera: PinholeCamera | None = None,
        method: Literal["combined", "edges"] = "combined",
        rng: Seed = None,
    ) -> None:
        if method not in _METHODS:
            raise ValueError(f"the method must be 'combined' or 'edges', not {method!r}")
        if sum(start is not None for start in (pose, box, positions)) != 1:
            raise TypeError(
                "say where the object starts with exactly one of pose, box and positions"
            )
        if mesh is None and vertices is not None and faces is not None:
            mesh = Mesh(vertices, faces)
        elif not isinstance(mesh, Mesh) or vertices is not None or faces is not None:
            raise TypeError("give either vertices= and faces=, or a pose.Mesh as mesh=")
        if camera is None and camera_matrix is not None:
            camera = PinholeCamera(camera_matrix, distortion)
        elif (
            not isinstance(camera, PinholeCamera)
            or camera_matrix is not None
            or distortion is not None
        ):
            raise TypeError(
                "give either camera_matrix= (and distortion=), or a pose.PinholeCamera as camera="
            )
        self.mesh, self.camera, self._fitter = mesh, camera, Fitter(mesh, camera)
        frame = as_pixels(first_frame)
        self._shape = frame[2], frame[1]
        camera.check_frame(self._shape)
        self._method, self._rng = _METHODS[method], np.random.default_rng(rng)
        self._search: Callable[[Pixels], Start] | None = None  # until it has found the object
        self._frames_searched = 0
        if pose is not None:
            given = as_pose(pose, "the start pose")
            start = given.copy()
            start[:3, 3] = (given[:3, :3] @ mesh.centre + given[:3, 3]) / mesh.radius
            check_start(self._fitter, frame, start, given[:3, 3])
            self._follower = self._method(self._fitter, frame, start, [], self._rng)
        elif positions is not None:
            self._begin(frame, partial(pose_in_cloud, self._fitter, self._in_radii(positions)))
        else:
            self._begin(frame, partial(pose_in_box, self._fitter, start_box(box, self._shape)))
        self.estimate = self._report(self._follower.belief)

    def update(
        self,
        frame: ArrayLike,
        *,
        positions: ArrayLike | None = None,
        taken: Iterable[ArrayLike] = (),
        camera_motion: ArrayLike | None = None,
    ) -> PoseEstimate:
        """Track into the next frame. A lost object is searched for until it is found again.

        Parameters
        ----------
        frame : array
        positions : (n, 3) array, optional
            Where the mesh's centre may be, in the camera's axes. The search for a lost object
            then keeps to these places.
        taken : boxes, optional
            Of other objects, which the default method's search leaves alone.
        camera_motion : (4, 4) array, optional
            This frame's camera from the last frame's, if it is known, as on a robot.
        """
        pixels = as_pixels(frame, self._shape)
        cloud = None if positions is None else self._in_radii(positions)
        boxes = [as_box(box, self._shape) for box in taken]
        if camera_motion is not None:
            change = as_pose(camera_motion, "camera_motion")
            change[:3, 3] /= self.mesh.radius
            self._follower.move_camera(change)
        if self._search is None:
            self._follower.step(pixels, cloud, boxes)
        else:
            self._frames_searched += 1
            if self._frames_searched.bit_count() == 1:  # ever more rarely, since it is slow
                self._begin(pixels, self._search)
        self.estimate = self._report(self._follower.belief)
        return self.estimate

    def let_go(self) -> None:
        """Count the object as lost, when you know that the track is on the wrong one."""
        self._follower.let_go()
        self.estimate = self._report(self._follower.belief)

    @property
    def box(self) -> Floats:
        """The image box (x, y, width, height) of the latest estimate."""
        return self._fitter.box(self._follower.belief.pose)

    def _begin(self, frame: Pixels, search: Callable[[Pixels], Start]) -> None:
        start = search(frame)
        self._follower = self._method(self._fitter, frame, start.pose, start.fits, self._rng)
        self._search = None if start.convincing else search
        if self._search:
            self._follower.let_go()

    def _in_radii(self, positions: ArrayLike) -> Floats:
        cloud = np.atleast_2d(as_numbers(positions, "positions"))
        if cloud.shape[1:] != (3,) or not len(cloud):
            raise ValueError(f"positions must have shape (n, 3), with n > 0, not {cloud.shape}")
        return cloud / self.mesh.radius

    def _report(self, belief: Belief) -> PoseEstimate:
        """From radii about the centre to the mesh's own units and origin."""
        pose, cov, radius = _in_units(belief.pose, self.mesh), belief.cov.copy(), self.mesh.radius
        if len(self.mesh.spin_axes):
            cov[3:, 3:] += np.pi**2 / 3 * self._fitter.spin(pose)
        change = np.diag([radius, radius, radius, 1, 1, 1])
        change[:3, 3:] = cross_matrix(pose[:3, :3] @ self.mesh.centre)
        cov = change @ cov @ change.T
        return PoseEstimate(pose, (cov + cov.T) / 2, belief.confidence, belief.visible)


def find_pose(
    frame: ArrayLike,
    box: ArrayLike,
    mesh: Mesh,
    camera: PinholeCamera,
    *,
    up: ArrayLike | None = None,
    thorough: bool = True,
) -> tuple[Floats, float]:
    """The pose of a mesh in a rough image box, and a score from 0 to about 1.

    The scores of several meshes in one box tell which fits best; clutter scores up to about 0.4.
    `up` is the vertical in the camera's axes; with it, poses in which the mesh's z points up are
    slightly favoured. A `thorough` search tries other sizes of the box while the fit is poor,
    which takes up to four times as long.
    """
    pixels = as_pixels(frame)
    shape = pixels[2], pixels[1]
    camera.check_frame(shape)
    vertical = None if up is None else as_numbers(up, "up") / np.linalg.norm(as_numbers(up, "up"))
    found = pose_in_box(Fitter(mesh, camera), start_box(box, shape), pixels, vertical, thorough)
    return _in_units(found.pose, mesh), found.score


def _in_units(centred: Floats, mesh: Mesh) -> Floats:
    pose = centred.copy()
    pose[:3, 3] = mesh.radius * pose[:3, 3] - pose[:3, :3] @ mesh.centre
    return pose
