"""What goes into the scene tracker, and what comes out. Metres and seconds; z is up."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats


def _three(value: ArrayLike, name: str) -> Floats:
    array = np.array(value, np.float64)
    if array.shape != (3,) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be three finite numbers (x, y, z), not {value!r}")
    return array


def _size(value: ArrayLike) -> Floats:
    size = _three(np.full(3, value) if np.ndim(value) == 0 else value, "size")
    if (size <= 0).any():
        raise ValueError(f"size must be positive along each axis, not {value!r}")
    return size


def _name(value: str, what: str) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"{what} must be a name, not {value!r}")
    return value


@dataclass(frozen=True, eq=False, init=False)
class Detection:
    """One object that a detector sees in one frame.

    Attributes
    ----------
    position : ndarray, shape (3,)
        Its centre in the world.
    size : ndarray, shape (3,)
        Its extent along the world's axes. One number is a cube.
    type : str
        An object keeps its type. Those of type ``"box"`` are open containers.
    color : str or None
        A name. Another color all but rules an identity out; None matches any.
    track : hashable or None
        The same for as long as the detector follows one object without a break. Any other
        detection is matched with the known objects afresh.
    noise : float
        The standard deviation of the position along each axis.
    """

    position: Floats
    size: Floats
    type: str
    color: str | None
    track: Hashable
    noise: float

    def __init__(
        self,
        position: ArrayLike,
        size: ArrayLike,
        type: str = "object",
        color: str | None = None,
        track: Hashable = None,
        noise: float = 0.01,
    ) -> None:
        if not 0 < noise < math.inf:
            raise ValueError(f"noise must be positive and finite, not {noise}")
        vars(self).update(
            position=_three(position, "position"),
            size=_size(size),
            type=_name(type, "type"),
            color=None if color is None else _name(color, "color"),
            track=track,
            noise=float(noise),
        )


@dataclass(frozen=True, eq=False, init=False)
class Fixture:
    """Furniture that never moves, such as a table top. It supports objects and hides them.

    Attributes
    ----------
    name : str
        As queries know it: ``on(X, table):t``.
    position, size : ndarray, shape (3,)
        Its centre, and its extent along the world's axes.
    """

    name: str
    position: Floats
    size: Floats

    def __init__(self, name: str, position: ArrayLike, size: ArrayLike) -> None:
        vars(self).update(
            name=_name(name, "name"), position=_three(position, "position"), size=_size(size)
        )


@dataclass(frozen=True)
class Identity:
    """Which object a detection is.

    Attributes
    ----------
    name : str
        The likeliest, such as ``"cube1"``.
    probability : float
        Of that name.
    probabilities : dict
        Of every name, the likeliest first.
    new : float
        The probability that the object was unknown when this track began.
    """

    name: str
    probability: float
    probabilities: dict[str, float]
    new: float


@dataclass(frozen=True, eq=False)
class SceneObject:
    """What is believed about one object, seen or hidden.

    Attributes
    ----------
    name, type : str
    color : str or None
    size : ndarray, shape (3,)
    probability : float
        That it exists: that it is not a false detection, or another object seen again.
    visible : bool
        Whether it was detected in the last update.
    position : ndarray, shape (3,)
        The cloud's mean. For a cloud with several modes, this may lie in none of them.
    cloud : ndarray, shape (n, 3)
        Its position in each particle in which it exists.
    weights : ndarray, shape (n,)
        Of those particles; they sum to one.
    """

    name: str
    type: str
    color: str | None
    size: Floats
    probability: float
    visible: bool
    position: Floats
    cloud: Floats
    weights: Floats
