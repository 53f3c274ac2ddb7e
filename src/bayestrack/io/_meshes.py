"""Meshes and poses from files."""

from pathlib import Path

import numpy as np

from bayestrack._types import FilePath, Floats
from bayestrack.io._numbers import read_numbers
from bayestrack.pose import Mesh, as_pose

__all__ = ["read_mesh", "read_pose"]

MAX_MESH_BYTES = 2**30


def read_mesh(path: FilePath) -> Mesh:
    """A mesh from any file that trimesh reads, such as OBJ, STL, PLY, OFF or GLB.

    The parts of a scene are joined where they stand. Units are kept, and textures are not read.
    """
    import trimesh

    if not Path(path).is_file():
        raise FileNotFoundError(f"{path} is not a file: check the mesh's name")
    if Path(path).stat().st_size > MAX_MESH_BYTES:
        raise ValueError(f"{path} is over the limit of 1 GiB: simplify the mesh")
    try:
        loaded = trimesh.load_mesh(str(path), process=False, skip_materials=True)
    except ImportError as error:
        raise ImportError(f"reading {path} needs another package ({error}): install it") from error
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise ValueError(
            f"cannot read {path} as a mesh ({error}): export it as OBJ, STL, PLY or GLB"
        ) from error
    try:
        return Mesh(loaded.vertices, loaded.faces)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_pose(path: FilePath) -> Floats:
    """A 4x4 pose from text: four rows of four, its top three rows, or either on one line.

    Of a file with a pose on each line, the first is read.
    """
    numbers = read_numbers(path)
    values = numbers[0] if numbers.shape[1] in (12, 16) else numbers.ravel()
    if len(values) not in (12, 16) or numbers.shape[1] not in (1, 4, 12, 16):
        rows, columns = numbers.shape
        raise ValueError(f"{path} holds {rows}x{columns} numbers, but a pose is a 4x4 matrix")
    return as_pose(np.append(values, [0, 0, 0, 1])[:16].reshape(4, 4), f"the pose in {path}")
