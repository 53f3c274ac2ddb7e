"""Other poses, tried against a track that may fit well and still be wrong."""

import math
from collections.abc import Sequence

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._alternatives import with_alternatives
from bayestrack.pose._confidence import CLEAR, DOUBTFUL, SURE, Confidence
from bayestrack.pose._doubts import Doubts
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._lead import lead
from bayestrack.pose._lines import Pixels
from bayestrack.pose._memory import Memory
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._portrait import examined
from bayestrack.pose._recover import adapted, search_frame
from bayestrack.pose._rigid import step_between
from bayestrack.pose._rival import Rival
from bayestrack.pose._slump import Slump, tilted

_PROBATION = 30  # it counts down by 3 in a frame that fits as well as before, else by 1


class Challenger:
    """After a break in the track comes a probation, during which the object is searched for anew.

    A track that was found elsewhere is not `trusted` until that is over.
    """

    def __init__(
        self,
        fitter: Fitter,
        confidence: Confidence,
        found: Sequence[Fit],
        rng: np.random.Generator,
    ) -> None:
        self._fitter, self._confidence, self._rng = fitter, confidence, rng
        self._rival, self.doubts = Rival(fitter, rng), Doubts(fitter, found[0], found[1:])
        self._slump = Slump(fitter, found[0])
        self.probation, self.trusted = 0, True
        self._suspicion = 0  # frames of low confidence in a row

    def after_jolt(self) -> None:
        self.probation = max(self.probation, _PROBATION // 2)

    def after_find(self, fits: Sequence[Fit], in_place: bool) -> None:
        self.probation, self.trusted = _PROBATION, in_place
        if not in_place:
            self.doubts = Doubts(self._fitter, fits[0], fits[1:])

    def challenge(
        self,
        frame: Pixels,
        look: Look,
        track: Fit,
        confidence: float,
        memory: Memory,
        proposal: Floats | None,
    ) -> tuple[Fit, Look] | None:
        """A fit that should take over, and its colors. A `proposal` is tried first."""
        fitter = self._fitter
        self._suspicion = self._suspicion + 1 if confidence < SURE else 0
        if self.probation:
            poor = track.quality() < 0.85 * memory.quality
            self.probation = max(self.probation - (1 if poor else 3), 0)
        if not (self.trusted or self.probation):  # what hid part of the find has moved on
            own = examined(fitter, frame, track)
            self.doubts = Doubts(fitter, own, with_alternatives(fitter, frame, look, [own]))
            self.trusted = True
        winner = None if proposal is None else self._try(frame, look, track, proposal)
        if not winner and (self.probation % 2 or self._suspicion % 4 == 3):
            winner = self._search(frame, track, memory)
        if not winner and (fit := self._other_rotation(frame, look, track, confidence)):
            winner = fit, look
        if self._slump.calls_for_search(track) or (winner and winner[1] is look):
            winner = self._other_tilt(frame, look, track, winner, memory) or winner
        if winner and math.hypot(*step_between(track.pose, winner[0].pose)[3:]) > 0.4:
            self.doubts = Doubts(fitter, winner[0], [examined(fitter, frame, track)])
        return winner

    def _try(self, frame: Pixels, look: Look, track: Fit, pose: Floats) -> tuple[Fit, Look] | None:
        fitter = self._fitter
        # A part that the track did not expect may have been learned as background.
        look = look.blended(fitter.colors(frame, pose), 0.0, 0.8).unmarked()
        fit = examined(fitter, frame, fitter.settle(frame, look, pose, LOOSE))
        return (fit, look) if lead(fit, examined(fitter, frame, track)) > 0.01 else None

    def _search(self, frame: Pixels, track: Fit, memory: Memory) -> tuple[Fit, Look] | None:
        """Around the track, by the colors that were learned before there was any doubt."""
        fitter, pose = self._fitter, track.pose
        found = search_frame(fitter, frame, memory.look, pose, pose[None, :3, 3], (), self._rng)
        if found is None:
            return None
        fit, look = adapted(fitter, frame, *found)
        step = step_between(pose, fit.pose)
        # A track with a past may be doubtful only for an occluder, whose edge a wrong pose uses.
        if self.trusted and (math.hypot(*step[3:]) > 0.8 or abs(step[2]) > 0.08 * pose[2, 3]):
            return None
        good = fit.quality() > 0.88 * memory.quality
        return (fit, look) if good and lead(fit, examined(fitter, frame, track)) > 0.04 else None

    def _other_tilt(
        self, frame: Pixels, look: Look, track: Fit, winner: tuple[Fit, Look] | None, memory: Memory
    ) -> tuple[Fit, Look] | None:
        """A winner may only have been the first to beat a track that had slipped."""
        fitter = self._fitter
        best = winner[0] if winner else track
        fits = [
            fit
            for fit in tilted(fitter, frame, look, track)
            if fit.quality() > best.quality() + 0.02
        ]
        if not fits:
            return None
        best = examined(fitter, frame, best)
        fit = max((examined(fitter, frame, fit) for fit in fits), key=lambda fit: lead(fit, best))
        # Where part of the object is hidden, a wrong pose can fit the rest better.
        whole = fit.quality() > 0.88 * memory.quality
        return (fit, look) if whole and lead(fit, best) > 0.06 else None

    def _other_rotation(
        self, frame: Pixels, look: Look, track: Fit, confidence: float
    ) -> Fit | None:
        fit, needed = self.doubts.challenge(frame, look, track), confidence - 0.1
        if fit is None:
            fit = self._rival.challenge(frame, look, track, confidence)
            # Where part of the object is hidden, a wrong pose can fit the rest better.
            needed = DOUBTFUL if confidence >= SURE else CLEAR
        return fit if fit and self._confidence.of(fit, tracking=True) >= needed else None
