"""Confidence: the share of an object's usual evidence that a fit has."""

from bayestrack.pose._fit import Fit

LOST = 0.5  # below it, the object is not visible
RESUMED = 0.68  # enough to find it again
DOUBTFUL = 0.75  # below it, other hypotheses are tried and little is learned
SURE = 0.85  # below it, the track is under suspicion
CLEAR = 0.9  # enough to overrule the track

_CHANCE = 0.2  # the support that edges find in clutter


class Confidence:
    def __init__(self, first: Fit) -> None:
        self._usual: list[float] = [*(0.9 * first.support[:3]).tolist(), 0.7]
        self._clearest = self._usual.copy()

    def of(self, fit: Fit, *, tracking: bool) -> float:
        share = fit.evidence() / max(fit.mean(self._usual), 1e-9)
        if tracking:  # a change of light spoils the colors, but not the edges
            edges = (fit.support.item(1) - _CHANCE) / max(self._usual[1] - _CHANCE, 0.3)
            share = max(share, edges - 0.15)
        return float(min(share, 1.0, of_outline(fit), fit.in_view / 0.4))

    def learn(self, fit: Fit) -> None:
        """What is usual may sink only slowly, or a creeping occluder would become the object."""
        for cue, count in enumerate(fit.counts.tolist()):
            usual = self._usual[cue]
            usual += 0.1 * (fit.support.item(cue) - usual) * (count > 8)
            self._clearest[cue] = max(0.998 * self._clearest[cue], usual)
            self._usual[cue] = max(usual, 0.85 * self._clearest[cue])


def of_outline(fit: Fit) -> float:
    """The most confidence that the contour alone allows, whatever is usual."""
    return (fit.support.item(0) + fit.support.item(1)) / 0.9
