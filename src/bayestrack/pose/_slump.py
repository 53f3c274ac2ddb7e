"""A track that slips while it still looks confident, and the tilts that would mend it.

When a new side turns into view, its edge starts where the old outline is, and the track may stay
with that one. The fit then worsens a little in each frame.
"""

import math

import numpy as np

from bayestrack.pose._alternatives import WEAK, loose_turns
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._rigid import moved

_DROP, _FADING = 0.92, 0.995  # of the best quality; and of that, in a frame
_COMPASS = np.exp(2j * np.pi * np.arange(12) / 12) * np.tile([0.2, 0.4], 6)  # in radians
_TILTS = [np.array([0, 0, 0, z.real, z.imag, 0]) for z in (0j, *_COMPASS)]


class Slump:
    def __init__(self, fitter: Fitter, first: Fit) -> None:
        self._fitter, self._best = fitter, first.quality()
        self._frames = 0  # below the best

    def calls_for_search(self, track: Fit) -> bool:
        """True ever more rarely while it lasts, since it may be only a worse background."""
        quality = track.quality()
        self._best = max(_FADING * self._best, quality)
        self._frames = self._frames + 1 if quality < _DROP * self._best else 0
        return self._frames.bit_count() == 1 and self._may_slip(track)

    def _may_slip(self, track: Fit) -> bool:
        """Where every tilt moves the lines, a worse fit comes from blur or the background."""
        turns, grip = loose_turns(self._fitter, track)
        if self._fitter.mesh._handle:  # its loosest turn is no tilt
            grip /= math.sqrt(math.hypot(*turns[-2, 3:])) + 1e-9
        return grip < WEAK


def tilted(fitter: Fitter, frame: Pixels, look: Look, track: Fit) -> list[Fit]:
    """The best fits from tilts to all sides. They do without marks, which hold to the slip."""
    look = look.unmarked()
    rough = [
        fitter.fit(frame, look, moved(track.pose, tilt), LOOSE, COARSE + FINE[:1])
        for tilt in _TILTS
    ]
    rough.sort(key=Fit.quality, reverse=True)
    return [fitter.settle(frame, look, fit.pose, LOOSE) for fit in rough[:3]]
