"""Follow a box through video with a particle filter, and score the result."""

from bayestrack.tracking._color_tracker import ColorTracker
from bayestrack.tracking._contrast_cue import ContrastCue
from bayestrack.tracking._correlation_cue import CorrelationCue
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._dynamics import Dynamics
from bayestrack.tracking._histogram_cue import HistogramCue
from bayestrack.tracking._metrics import Score, center_error, overlap, score
from bayestrack.tracking._multi import MultiTracker
from bayestrack.tracking._particle_tracker import Estimate, ParticleTracker
from bayestrack.tracking._search_cue import SearchCue
from bayestrack.tracking._size_cue import SizeCue
from bayestrack.tracking._smoothing import smooth_track
from bayestrack.tracking._tracker import Tracker
from bayestrack.tracking._turn_cue import TurnCue

#: The trackers that the commands offer as `--method`.
METHODS: dict[str, type] = {"default": Tracker, "color": ColorTracker}

__all__ = [
    "METHODS",
    "ColorTracker",
    "ContrastCue",
    "CorrelationCue",
    "Cue",
    "Dynamics",
    "Estimate",
    "Frame",
    "HistogramCue",
    "MultiTracker",
    "ParticleTracker",
    "Prediction",
    "Score",
    "SearchCue",
    "SizeCue",
    "Tracker",
    "TurnCue",
    "center_error",
    "overlap",
    "score",
    "smooth_track",
]
