"""The 3D pose of a known rigid object, from one camera.

The mesh's contour and edges are projected into the frame. Along the normal at each point, three
cues say where it really lies: the change from the object's colors to the background's, the nearest
image edge, and marks remembered on the surface. Robust Newton steps move the pose to agree with
them, coarse to fine, and a Kalman filter carries it to the next frame.
"""

from bayestrack.pose._camera import PinholeCamera
from bayestrack.pose._icp import Alignment, trimmed_icp
from bayestrack.pose._mesh import Mesh, VisiblePoints
from bayestrack.pose._raster import rasterize
from bayestrack.pose._rigid import as_pose
from bayestrack.pose._tracker import PoseEstimate, PoseTracker, find_pose

__all__ = [
    "Alignment",
    "Mesh",
    "PinholeCamera",
    "PoseEstimate",
    "PoseTracker",
    "VisiblePoints",
    "as_pose",
    "find_pose",
    "rasterize",
    "trimmed_icp",
]
