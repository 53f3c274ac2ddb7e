"""Poses that have much the same outline as a given one."""

import math

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._lead import lead
from bayestrack.pose._lines import Pixels
from bayestrack.pose._mesh import Mesh
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._portrait import examined
from bayestrack.pose._rigid import reflection, screwed, turned_by
from bayestrack.pose._solve import inverse

WEAK = 0.15  # the grip below which a turn is hard to see


def with_alternatives(fitter: Fitter, frame: Pixels, look: Look, fits: list[Fit]) -> list[Fit]:
    """Examined fits, and the poses that would look like the first of them; the best first."""
    first, mesh = fits[0], fitter.mesh
    turns, grip = loose_turns(fitter, first)
    poses = [reversed_in_depth(first.pose, mirror) for mirror in mirrors(mesh, first.pose)]
    # A shape with a plane of near symmetry has much the same outline when it is turned over.
    overturns = [-reflection(mirror) for mirror in mesh._mirrors]
    poses += [turned_by(first.pose, turn) for turn in overturns if not mesh._same_shape(turn)]
    if mesh._handle:
        poses += [mesh._handle.turned(first.pose, k * np.pi / 10) for k in range(1, 20)]
    elif grip < WEAK:
        poses += [screwed(first.pose, k * np.pi / 8 * turns[-1]) for k in range(1, 16)]
    others = (fitter.settle(frame, look.unmarked(), pose, LOOSE) for pose in poses)
    near = [examined(fitter, frame, fit) for fit in others if lead(fit, first) > -0.15]
    new = [
        fit
        for fit in fits[1:] + near
        if mesh._handle or not mesh._same_shape(first.pose[:3, :3].T @ fit.pose[:3, :3])
    ]
    return sorted([first, *new], key=lambda fit: -0.008 if fit is first else -lead(fit, first))


def nearest_equivalent(mesh: Mesh, pose: Floats, to: Floats) -> Floats:
    """Of the poses that a symmetry makes of one, that whose rotation is nearest to another's."""
    wanted = pose[:3, :3].T @ to[:3, :3]
    best = mesh._symmetries[np.einsum("kij,ij->k", mesh._symmetries, wanted).argmax()]
    return turned_by(pose, wanted if len(mesh.spin_axes) > 1 else best)


def loose_turns(fitter: Fitter, fit: Fit) -> tuple[Floats, float]:
    """Three steps that turn, and the grip on the last: how far it moves the lines, in radii.

    That one is the least fixed, and a radian long. The others shrink with their variances.
    """
    fixed = np.eye(3) - fitter.spin(fit.pose)
    cov = inverse(fit.anchored + LOOSE)
    variances, axes = np.linalg.eigh(fixed @ cov[3:, 3:] @ fixed)
    grip = (variances[-1] * np.trace(fit.anchored[:2, :2]) + 1e-12) ** -0.5
    return (cov[:, 3:] @ fixed @ axes).T / max(variances[-1], 1e-12), float(grip)


def mirrors(mesh: Mesh, pose: Floats) -> Floats:
    """The normals of the mesh's planes of near symmetry; first, that which faces the camera."""
    seen, normals = pose[:3, 3] @ pose[:3, :3], mesh._mirrors
    if len(mesh.spin_axes):  # every plane through the axis is a mirror
        axis = mesh.spin_axes[0]
        across = seen - axis * (axis @ seen) + 1e-12
        normals = np.array([axis, across / math.hypot(*across)])
    return np.asarray(normals[np.argsort(-np.abs(normals @ seen))])


def reversed_in_depth(pose: Floats, mirror: Floats) -> Floats:
    """The pose reflected along the line of sight, and again in a plane of the object."""
    return turned_by(pose, reflection(pose[:3, 3] @ pose[:3, :3]) @ reflection(mirror))
