"""Cameras from plain text, and from the calibration files of OpenCV and ROS."""

import json
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from bayestrack._types import FilePath, Floats
from bayestrack.io._numbers import parse_table, read_text
from bayestrack.pose import PinholeCamera

__all__ = ["read_camera"]

_MAX_CHARACTERS = 16 * 2**20
# Keys are compared in lower case, with letters alone.
_MATRIX = ("cameramatrix", "k", "intrinsicmatrix", "intrinsics", "mtx")
_DISTORTION = (
    "distortioncoefficients",
    "distcoeffs",
    "distcoeff",
    "distortioncoeffs",
    "distortion",
    "d",
    "dist",
)


def read_camera(path: FilePath) -> PinholeCamera:
    """A camera from a file.

    It may be a 3x3 matrix as text, with the distortion on an optional fourth line; OpenCV's YAML,
    XML or JSON; or ROS's YAML, INI (`ost.txt`) or a printed `CameraInfo` message. The frames are
    taken to be raw, so a rectification or projection matrix is not used.
    """
    text = read_text(path).strip()
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"{path} is over the limit of 16 MiB: check that it is the calibration")
    is_plain = not re.search(
        r"""^[<{]|^\s*(k|mtx|camera[ _]?matrix|intrinsic\w*)\s*:(?!\s*\n[-\[\d])|^\[image\]""",
        text,
        re.I | re.M,
    )
    rows = list(parse_table(text, path).rows.values()) if is_plain else []
    try:
        return _from_rows(rows) if is_plain else _from_fields(_parse(text))
    except (yaml.YAMLError, ElementTree.ParseError, json.JSONDecodeError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise ValueError(
            f"{path} is not a whole calibration file ({cause}): save it again"
        ) from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None


def _from_rows(rows: list[list[float]]) -> PinholeCamera:
    if len(rows[0]) == 9:
        rows = [rows[0][:3], rows[0][3:6], rows[0][6:], *rows[1:]]
    if [len(row) for row in rows[:3]] != [3, 3, 3] or len(rows) > 4:
        raise ValueError(
            f"a camera matrix is three rows of three numbers, not {len(rows)} of {len(rows[0])}"
        )
    return PinholeCamera(rows[:3], rows[3:])


def _parse(text: str) -> Any:
    if text.startswith("<"):
        return {
            node.tag: node.findtext("data", node.text or "").split()
            for node in ElementTree.fromstring(text)
        }
    if text.startswith("{"):
        return json.loads(text)
    if "[image]" in text:
        blocks = re.findall(r"^([a-z ]+)\n((?:[-+.\d][^\n]*(?:\n|$))+)", text, re.M)
        return {name: numbers.split() for name, numbers in reversed(blocks)}
    # OpenCV's first line is not valid YAML. The base loader builds only strings, lists and dicts.
    return next(yaml.load_all(re.sub(r"^%YAML.*", "", text), yaml.BaseLoader))


def _from_fields(document: Any) -> PinholeCamera:
    fields = {re.sub("[^a-z]", "", key.lower()): value for key, value in dict(document).items()}

    def numbers(*names: str) -> Floats:
        value: Any = next((fields[name] for name in names if name in fields), [])
        rows = value.get("data") if isinstance(value, dict) else value
        rows = rows if isinstance(rows, list) else [rows]
        return np.array(
            [float(x) for row in rows[:99] for x in (row[:99] if isinstance(row, list) else [row])]
        )

    model = fields.get("distortionmodel")
    if model in ("equidistant", "fisheye") or numbers("fisheyemodel").any():
        raise ValueError(
            "fisheye lenses are not supported: undistort the frames, and give their matrix"
        )
    matrix = numbers(*_MATRIX)
    if len(matrix) != 9:
        raise ValueError(
            "it has no camera_matrix or K of nine numbers: check that it is a calibration"
        )
    size = np.append(numbers("imagewidth", "width"), numbers("imageheight", "height"))
    known = (int(size[0]), int(size[1])) if len(size) == 2 and size.all() else None
    return PinholeCamera(matrix.reshape(3, 3), numbers(*_DISTORTION), known)
