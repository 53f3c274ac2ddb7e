"""How fast things may move before a centred target leaves the view between two frames."""

import math

from bayestrack.follow._geometry import check_field_of_view


def max_relative_speed(field_of_view: float, frame_time: float, distance: float) -> float:
    r"""The speed across the view that takes the target out of it in one frame (eq. 11).

    .. math:: v_\max = \tan(\alpha_A) \, d / t_C

    `field_of_view` is the whole angle :math:`2 \alpha_A`, in radians.

    Examples
    --------
    >>> round(max_relative_speed(0.72, frame_time=0.1, distance=10.0), 1)
    37.6
    """
    if not 0 < distance < math.inf:
        raise ValueError(f"distance must be a positive number, not {distance}")
    _check(field_of_view, frame_time)
    return math.tan(field_of_view / 2) * distance / frame_time


def max_angular_velocity(field_of_view: float, frame_time: float) -> float:
    r"""The rate of turn, in rad/s, that takes the target out of the view in one frame (eq. 12).

    .. math:: \omega_\max = \alpha_A / t_C

    `field_of_view` is the whole angle :math:`2 \alpha_A`, in radians.

    Examples
    --------
    >>> round(max_angular_velocity(0.72, frame_time=0.1), 1)
    3.6
    """
    _check(field_of_view, frame_time)
    return field_of_view / 2 / frame_time


def _check(field_of_view: float, frame_time: float) -> None:
    check_field_of_view(field_of_view)
    if not 0 < frame_time < math.inf:
        raise ValueError(f"frame_time must be a positive number of seconds, not {frame_time}")
