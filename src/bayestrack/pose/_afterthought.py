"""A find that fits less well than the object did may be a look-alike, so the search goes on."""

from collections.abc import Sequence

from bayestrack._types import Floats
from bayestrack.pose._confidence import Confidence
from bayestrack.pose._finder import Find, Finder
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._memory import Memory

_FRAMES, _EVERY = 90, 3
_PROOF = 4  # frames that fit as well as the object did


class Afterthought:
    def __init__(
        self, fitter: Fitter, finder: Finder, look: Look, last: Floats, confidence: Confidence
    ) -> None:
        """`look` and `last` are the object's colors and pose from before it was lost."""
        self._fitter, self._finder, self._confidence = fitter, finder, confidence
        self._look, self._last = look, last
        self._frames = self._good = 0

    @property
    def over(self) -> bool:
        return self._good >= _PROOF or self._frames > _FRAMES

    def move_camera(self, change: Floats, moved: Memory) -> None:
        """The `moved` memory knows of the change already."""
        self._last = change @ self._last
        if self._finder.memory is not moved:
            self._finder.memory.move_camera(change)

    def better(self, frame: Pixels, track: Fit, taken: Sequence[Floats]) -> Find | None:
        """Something elsewhere that fits as the object did, and clearly better than the track."""
        finder, self._frames = self._finder, self._frames + 1
        self._good += not finder.doubts(track)
        if self.over or self._frames % _EVERY:
            return None
        taken = [*taken, self._fitter.box(track.pose)]
        finder.frames += _EVERY
        found = finder.search(frame, self._look, self._last, None, taken, self._confidence, False)
        if found is None or finder.doubts(found.fits[0]):
            return None
        return found if found.fits[0].quality() > 1.1 * track.quality() else None
