"""Follow a box through video with a particle filter, and score the result."""

from bayestrack.tracking._color_tracker import ColorTracker
from bayestrack.tracking._cue import Cue, Frame
from bayestrack.tracking._dynamics import Dynamics
from bayestrack.tracking._histogram_cue import HistogramCue
from bayestrack.tracking._metrics import Score, center_error, overlap, score
from bayestrack.tracking._particle_tracker import Estimate, ParticleTracker

__all__ = [
    "ColorTracker",
    "Cue",
    "Dynamics",
    "Estimate",
    "Frame",
    "HistogramCue",
    "ParticleTracker",
    "Score",
    "center_error",
    "overlap",
    "score",
]
