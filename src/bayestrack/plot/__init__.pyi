from ._clouds import scene_clouds
from ._estimate import estimate
from ._follow import follow_log
from ._occupancy import occupancy_log
from ._overlay import draw_estimate
from ._pose import draw_pose
from ._select import select_box
from ._tracks import success, track_quality

__all__ = [
    "draw_estimate",
    "draw_pose",
    "estimate",
    "follow_log",
    "occupancy_log",
    "scene_clouds",
    "select_box",
    "success",
    "track_quality",
]
