"""Which of the known meshes is in an image box, and where it is in the world."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats, Image
from bayestrack.pose import Mesh, PinholeCamera, find_pose
from bayestrack.scene._records import Fixture, SceneObject
from bayestrack.scene._tracker import SceneTracker
from bayestrack.scene._view import blocks

_LEAST_SCORE, _GOOD_SCORE = 0.35, 0.65  # of the mesh that fits a box best


def best_mesh(
    image: Image,
    box: ArrayLike,
    meshes: Mapping[str, Mesh],
    camera: PinholeCamera,
    view: Floats,
    scene: SceneTracker,
) -> tuple[str, Floats]:
    """Its type and its pose. `view` is the camera from the world."""
    for thorough in (False, True):
        found = {
            kind: find_pose(image, box, meshes[kind], camera, up=view[:3, 2], thorough=thorough)
            for kind in meshes
        }
        best = max(score for _, score in found.values())
        if best > _GOOD_SCORE:
            break
    if best < _LEAST_SCORE:
        raise ValueError(
            f"none of the meshes ({', '.join(meshes)}) fits what is in the box: draw it closely "
            "around an object that is in plain sight"
        )
    world = np.linalg.inv(view)
    solids: list[Fixture | SceneObject] = [*scene.fixtures, *scene.objects().values()]

    def merit(kind: str) -> float:
        """One image cannot tell small and near from large and far, but the furniture can."""
        pose, score = found[kind]
        centre, size = extent(meshes[kind], world @ pose)
        tops = [
            s.position[2] + s.size[2] / 2
            for s in solids
            if (abs(centre - s.position) < s.size / 2)[:2].all()
        ]
        gap = min(abs(centre[2] - size[2] / 2 - top) for top in [scene.floor, *tops])
        behind = any(blocks(world[:3, 3], centre, f.position, f.size) for f in scene.fixtures)
        buried = behind or centre[2] < scene.floor
        return score + 0.08 * bool(gap < 0.02) - 0.2 * bool(buried)

    kind = max(meshes, key=merit)
    return kind, found[kind][0]


def extent(mesh: Mesh, pose: Floats) -> tuple[Floats, Floats]:
    """The centre and size of the mesh's bounding box along the world's axes."""
    low, high = mesh.bounds(pose)
    return (low + high) / 2, np.maximum(high - low, 1e-3)
