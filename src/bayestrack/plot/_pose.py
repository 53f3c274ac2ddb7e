"""A pose estimate drawn on its frame."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import ArrayLike

from bayestrack._frames import as_rgb
from bayestrack._types import Image
from bayestrack.pose import Mesh, PinholeCamera, PoseEstimate

__all__ = ["draw_pose"]

_SEEN, _LOST = (0, 255, 90), (255, 60, 60)


def draw_pose(
    frame: ArrayLike, estimate: PoseEstimate, mesh: Mesh, camera: PinholeCamera, label: str = ""
) -> Image:
    """A copy of the frame with the mesh's visible edge points, its axes and the confidence.

    The points are green while the object is visible, and red where it was last seen. The axes x,
    y and z are red, green and blue.
    """
    picture = PIL.Image.fromarray(as_rgb(frame))
    draw = PIL.ImageDraw.Draw(picture)
    pen, color = max(picture.height // 480, 1), _SEEN if estimate.visible else _LOST
    seen, pose = mesh.visible_points(estimate.pose), estimate.pose
    axes = (mesh.centre + 0.7 * mesh.radius * np.eye(4, 3, -1)) @ pose[:3, :3].T + pose[:3, 3]
    pixels = np.rint(camera.project(np.vstack([axes, seen.contour, seen.edges])))
    near = np.maximum(*np.abs(pixels).T) < 4 * max(picture.size)
    if estimate.visible and near[:4].all():
        for tip, axis_color in zip(pixels[1:4], ("red", "lime", "dodgerblue"), strict=True):
            draw.line([*pixels[0], *tip], fill=axis_color, width=2 * pen)
    edge = pixels[4:][near[4:]]
    for u, v in edge.tolist():
        draw.ellipse((u - pen, v - pen, u + pen, v + pen), fill=color)
    left, top = (edge.min(axis=0) - [0, 18 * pen]).clip(0).tolist() if len(edge) else (0, 0)
    text = f"{label} {f'{estimate.confidence:.2f}' if estimate.visible else 'lost'}".strip()
    draw.text((left, top), text, color, font_size=13 * pen, stroke_width=1, stroke_fill=0)
    return np.array(picture)
