"""What a camera can see."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Bools, Floats
from bayestrack.pose import PinholeCamera, as_pose


@dataclass(frozen=True, eq=False, init=False)
class CameraView:
    """The part of the world that a pinhole camera has in its image.

    Attributes
    ----------
    camera_matrix : ndarray, shape (3, 3)
    camera_from_world : ndarray, shape (4, 4)
        Takes a point in the world to the camera's axes: x right, y down, z forward.
    image_size : (width, height)

    Examples
    --------
    >>> view = CameraView([[500, 0, 320], [0, 500, 240], [0, 0, 1]], np.eye(4), (640, 480))
    >>> view.contains([[0, 0, 1], [1, 0, 1], [0, 0, -1]])
    array([ True, False, False])
    """

    camera_matrix: Floats
    camera_from_world: Floats
    image_size: tuple[float, float]

    def __init__(
        self, camera_matrix: ArrayLike, camera_from_world: ArrayLike, image_size: ArrayLike
    ) -> None:
        size = np.array(image_size, np.float64)
        if size.shape != (2,) or not (size > 0).all():
            raise ValueError(f"image_size must be (width, height) in pixels, not {image_size!r}")
        vars(self).update(
            camera_matrix=PinholeCamera(camera_matrix).matrix,
            camera_from_world=as_pose(camera_from_world, "camera_from_world"),
            image_size=tuple(size.tolist()),
        )

    @property
    def eye(self) -> Floats:
        """The camera's position in the world."""
        return np.asarray(-self.camera_from_world[:3, :3].T @ self.camera_from_world[:3, 3])

    def contains(self, points: ArrayLike) -> Bools:
        """Whether each point, shape (..., 3), falls in the image."""
        projection = self.camera_matrix @ self.camera_from_world[:3]
        u, v, depth = np.moveaxis(
            np.asarray(points) @ projection[:, :3].T + projection[:, 3], -1, 0
        )
        width, height = self.image_size
        return np.asarray((u > 0) & (u < width * depth) & (v > 0) & (v < height * depth))


class Sight:
    """The model's `in_view`, for the view of the step that is being taken."""

    view: CameraView | None = None

    def __call__(self, point: Any) -> Any:
        return self.view is not None and self.view.contains(
            np.stack(np.broadcast_arrays(*point), -1)
        )


def blocks(eye: Any, point: Any, centre: Any, size: Any) -> Any:
    """Whether the line from the eye to a point passes right through a box, for each particle."""
    enters, leaves = 0.0, 1.0
    for start, end, middle, extent in zip(eye, point, centre, size, strict=True):
        per_metre = np.divide(1, end - start + 1e-12)
        nearest, half = (middle - start) * per_metre, 0.5 * extent * abs(per_metre)
        enters, leaves = np.maximum(enters, nearest - half), np.minimum(leaves, nearest + half)
    return (enters < leaves) & (leaves < 1)
