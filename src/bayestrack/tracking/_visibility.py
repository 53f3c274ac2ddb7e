"""From the cues' evidence, in log-odds, to the belief that the target is in sight."""

import math
from dataclasses import dataclass, replace

_LOWEST_BAR, _LOWEST_LEAP, _PLAIN_BAR = -2.7, -5.0, 1.5
_DROP = 4.5  # a fall by this much at once is an occlusion, whatever is left
_BELOW_USUAL, _NEAR_USUAL = 2.0, 0.5
_SINKING = 0.3  # of the bar, for each frame
_MARGIN = 0.7
_NEARBY_FRAMES = 10
_BLINK = 2  # frames; a loss this short casts no doubt on what is found in the same place
_PROBATION = 60  # frames
_CAUTION = 1.0  # on probation
_TRUST_IN_USUAL = 0.85
_FIRST_FRAMES, _DECLINE = 5, 1.0
_USUAL_RATE, _RECENT_RATE = 0.05, 0.3


@dataclass(frozen=True)
class Visibility:
    """The evidence must clear a bar, which is low for a target that was just seen in that place.

    The best match in a whole frame is often a false one, so the bar for a leap starts near the
    evidence that the target usually gives. While the target is lost it sinks, but stays above
    the best false matches: a target that returns changed is accepted in a plain scene, and a
    look-alike is not in a crowded one. A find with less than the usual evidence is on probation.
    Nothing is learned from it, and the search for a better one goes on.
    """

    seen: int = 0
    lost: int = 0
    probation: int = 0
    usual: float = _PLAIN_BAR + _BELOW_USUAL
    recent: float = 0.0
    bar: float = _PLAIN_BAR
    first: float = 0.0

    @property
    def searching(self) -> bool:
        return self.lost > 0 or self.probation > 0

    def confidence(self, evidence: float, margin: float, familiarity: float) -> float:
        """`margin` is how far the evidence has cleared the bar.

        A target is followed on less than it takes to say that it is seen. Frame after frame with
        no more evidence than `familiarity` marks a track that has slid onto the background,
        unless the target gave little more in its `first` frames, as it may in gray or in the dark.
        """
        level = evidence + _TRUST_IN_USUAL * (self.usual - evidence)
        level -= min(familiarity, self.first - _DECLINE)
        log_odds = margin - (_CAUTION if self.probation else 0)
        if margin > 0:
            log_odds = min(log_odds, level)
        return 0.5 + 0.5 * math.tanh(log_odds / 2)

    def margin(self, evidence: float, leap: bool) -> float:
        if leap:
            return evidence - self.bar
        staying = max(_LOWEST_BAR, self.recent - _DROP)
        faded = min(self.lost / _NEARBY_FRAMES, 1)
        return evidence - staying - faded * (self.bar - staying)

    def after(self, evidence: float, leap: bool, refused: float = -math.inf) -> "Visibility":
        """`refused` is the evidence for a leap that was not taken."""
        sure = max(self.usual - _BELOW_USUAL, _PLAIN_BAR)
        if self.margin(evidence, leap) < 0:
            bar = max(self.bar - _SINKING, max(refused, evidence) + _MARGIN, _LOWEST_LEAP)
            return replace(self, lost=self.lost + 1, bar=min(bar, sure))
        found = leap or self.lost > _BLINK
        rate = 1.0 if found or not self.seen else _RECENT_RATE
        recent = self.recent + rate * (evidence - self.recent)
        if recent < max(self.usual - _NEAR_USUAL, _PLAIN_BAR) and (found or self.probation > 1):
            probation = _PROBATION if found else self.probation - 1
            return replace(self, lost=0, probation=probation, recent=recent, bar=recent + _MARGIN)
        usual = self.usual + max(_USUAL_RATE, 1 / (self.seen + 2)) * (evidence - self.usual)
        first = self.first + (self.seen < _FIRST_FRAMES) * (evidence - self.first) / (self.seen + 1)
        return Visibility(self.seen + 1, 0, 0, usual, recent, sure, first)
