from ._annotations import read_boxes
from ._video import Video, VideoFrame, read_video
from ._video_writer import write_video

__all__ = ["Video", "VideoFrame", "read_boxes", "read_video", "write_video"]
