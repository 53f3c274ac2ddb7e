"""How a gyro sits in the vehicle."""

import re

import numpy as np

from bayestrack._types import Floats
from bayestrack.devices._settings import numbers

_DIRECTIONS = {
    "forward": (1, 0, 0),
    "backward": (-1, 0, 0),
    "right": (0, 1, 0),
    "left": (0, -1, 0),
    "down": (0, 0, 1),
    "up": (0, 0, -1),
}


def read_mount(text: str) -> Floats:
    """where the sensor's right-handed x, y and z point, as in forward,left,up; or its roll, pitch \
and yaw in degrees; or the nine numbers of a rotation matrix"""
    if text.isalpha() and len(text) == 3:
        text = ",".join(text)
    if re.fullmatch(r"[a-zA-Z,\s]+", text):
        axes = [
            direction
            for word in re.split(r"[,\s]+", text.lower())
            for name, direction in _DIRECTIONS.items()
            if name.startswith(word)
        ]
        if len(axes) != 3 or np.linalg.det(axes) < 0.5:
            raise ValueError(text)
        return np.array(axes, dtype=np.float64).T
    values = np.array(numbers(text))
    if len(values) == 3:
        from scipy.spatial.transform import Rotation

        return np.asarray(Rotation.from_euler("xyz", values, degrees=True).as_matrix(), np.float64)
    matrix = values.reshape(3, 3)
    if not np.allclose(matrix @ matrix.T, np.eye(3), atol=0.02):
        raise ValueError(text)
    return matrix
