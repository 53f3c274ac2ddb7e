"""Fewer faces for a dense mesh, so that a viewpoint costs the same however fine the scan."""

import numpy as np

from bayestrack._types import Floats, Ints

BUDGET = 8000  # faces
_CELLS = (0.03, 0.06, 0.12)  # in radii; a chord of the last strays 0.002 from the unit sphere


def simplified(vertices: Floats, faces: Ints) -> Ints:
    """Faces on a subset of the vertices, which fit the unit sphere.

    Joined vertices merge if they share a cell and face the same way, which keeps creases and
    thin walls. The vertex that is kept is one of them, so it stays on the surface.
    """
    for cell in _CELLS:
        if len(faces) > BUDGET:
            faces = _stand_ins(vertices, faces, cell)[faces]
            faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    return faces


def _stand_ins(vertices: Floats, faces: Ints, cell: float) -> Ints:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(vertices)
    a, b, c = vertices[faces.T]
    normals = _sums(faces.ravel(), np.repeat(np.cross(b - a, c - a), 3, axis=0), n)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    # Around an inner vertex each neighbour comes once before it and once after.
    border = np.bincount(starts, ends, n) != np.bincount(ends, starts, n)
    kinds = np.column_stack([np.floor(vertices / cell + 0.37), np.round(2 * normals), border])
    keys = (kinds.astype(np.int64) + 128) @ 256 ** np.arange(7)
    alike = keys[starts] == keys[ends]
    links = coo_array((np.ones(alike.sum(), bool), (starts[alike], ends[alike])), shape=(n, n))
    count, groups = connected_components(links, directed=False)
    middles = _sums(groups.astype(np.int64), vertices, count) / np.bincount(groups)[:, None]
    order = np.lexsort((np.linalg.norm(vertices - middles[groups], axis=1), groups))
    return np.asarray(order[np.flatnonzero(np.diff(groups[order], prepend=-1))][groups])


def _sums(groups: Ints, rows: Floats, count: int) -> Floats:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])
