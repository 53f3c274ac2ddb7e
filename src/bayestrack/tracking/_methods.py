"""The trackers that the commands offer as `--method`."""

from bayestrack.tracking._color_tracker import ColorTracker
from bayestrack.tracking._tracker import Tracker

METHODS: dict[str, type] = {"default": Tracker, "color": ColorTracker}
