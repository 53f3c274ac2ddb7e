from ._annotations import read_boxes
from ._building_log import read_building_log
from ._calibration import read_camera
from ._meshes import read_mesh, read_pose
from ._output import check_outputs, whole_file
from ._video import Video, VideoFrame, read_video
from ._video_writer import write_video

__all__ = [
    "Video",
    "VideoFrame",
    "check_outputs",
    "read_boxes",
    "read_building_log",
    "read_camera",
    "read_mesh",
    "read_pose",
    "read_video",
    "whole_file",
    "write_video",
]
