"""The default method, frame by frame: predict, fit, judge, search if need be, and learn."""

from collections.abc import Sequence

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._belief import LOST, Belief
from bayestrack.pose._blind_turn import UNKNOWN, BlindTurn
from bayestrack.pose._doubts import Doubts
from bayestrack.pose._finder import RESUMED, Finder
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lead import lead
from bayestrack.pose._lines import Pixels
from bayestrack.pose._lookalikes import with_lookalikes
from bayestrack.pose._memory import Memory
from bayestrack.pose._motion import LOOSE, Motion
from bayestrack.pose._portrait import examined
from bayestrack.pose._recover import adapted, search_frame, search_nearby
from bayestrack.pose._rigid import step_between
from bayestrack.pose._rival import Rival
from bayestrack.pose._start import pose_near

# Confidences: shares of the usual evidence.
_DOUBTFUL = 0.75  # below it, other hypotheses are tried and little is learned
_SURE = 0.85  # below it, the track is under suspicion
_CLEAR = 0.9  # enough to overrule the track

_CHANCE = 0.2  # the support that edges find in clutter
_COASTING = 3  # lost frames, during which the object is still expected on its path
_PROBATION = 10  # frames after a find elsewhere, during which doubt means lost
_MARK_LIFE, _MEMORY_LIFE = 8, 12  # frames


class Follower:
    def __init__(
        self,
        fitter: Fitter,
        frame: Pixels,
        pose: Floats,
        found: Sequence[Fit],
        rng: np.random.Generator,
    ) -> None:
        """`found` holds the fits of a search, the best first, if the pose comes from one."""
        self._fitter, self._rng, self._rival = fitter, rng, Rival(fitter, rng)
        # Marks learned at a rough start pose would hold the track to its error.
        look, fit = _settled(fitter, frame, pose)
        if not found and _outline(fit) < _DOUBTFUL:
            other = _settled(fitter, frame, pose_near(fitter, frame, pose))
            near = np.abs(step_between(pose, other[1].pose)[[0, 1, 3, 4, 5]]).max() < 0.5
            look, fit = other if near and _outline(other[1]) > _CLEAR else (look, fit)
        settled = fit.pose
        self._look = fitter.with_marks(look, frame, settled, fit)
        self._motion, self._viewpoint = Motion.at(settled), fit.viewpoint
        self._memory, self._memory_age = Memory(fitter, frame, self._look, fit, rng), 0
        self._doubts = Doubts(fitter, found[0] if found else fit, found)
        handle = fitter.mesh._handle
        self._blind_turn = handle and BlindTurn(fitter, handle, pose, UNKNOWN if found else 0.0)
        if self._blind_turn:
            self._blind_turn.proposal(frame, look, settled)
        self._usual = self._clearest = np.append(0.9 * fit.support[:3], 0.7)
        self._marks_age = 0.0
        self._finder: Finder | None = None  # while the object is lost
        self._suspicion = 0  # frames of doubt so far; or, if negative, of probation to come
        self.belief = self._seen(pose, fit, self._confidence(fit))

    def step(self, frame: Pixels, positions: Floats | None, taken: Sequence[Floats]) -> Belief:
        finder = self._finder
        fit = self._find(finder, frame, positions, taken) if finder else self._follow(frame)
        confidence = self._confidence(fit) if fit else 0.0
        if fit is None or confidence < (_DOUBTFUL if self._suspicion < 0 and not finder else LOST):
            self._lose(confidence)
            return self.belief
        if finder:
            self._restart(fit.pose, None)
        elif rival := self._challenge(frame, fit, confidence):
            fit = rival
            self._restart(fit.pose, self._motion.velocity)
        else:
            self._motion = self._motion.updated(
                fit.offset, fit.information, self._fitter.spin(fit.pose)
            )
            if self._blind_turn:
                self._motion = self._blind_turn.corrected(frame, self._motion, fit)
        self._viewpoint = fit.viewpoint
        self._learn(frame, fit, confidence)
        self.belief = self._seen(self._motion.pose, fit, confidence)
        return self.belief

    def move_camera(self, change: Floats) -> None:
        self._motion = self._motion.carried(change)
        self._memory.move_camera(change)
        self.belief = self.belief._replace(pose=change @ self.belief.pose)

    def let_go(self) -> None:
        self._lose(0.0, _COASTING)

    def _lose(self, confidence: float, frames: int = 1) -> None:
        if self._finder is None:
            self._finder = Finder(self._fitter, self._memory, self._motion.velocity, self._rng)
        self._finder.frames += frames
        self.belief = self.belief.lost(confidence)

    def _seen(self, pose: Floats, fit: Fit, confidence: float) -> Belief:
        belief = Belief.seen(pose, fit.anchored, fit.quality(), confidence)
        self._doubts.widen(belief.cov, pose)
        if self._blind_turn:
            self._blind_turn.widen(belief.cov, pose)
        return belief

    def _follow(self, frame: Pixels) -> Fit:
        fitter, look, motion = self._fitter, self._look, self._motion
        expected, prior = motion.expected(), motion.prior()
        pose, offset = fitter.approach(frame, look, expected, prior, self._viewpoint)
        fit = fitter.fit(frame, look, pose, prior, FINE, offset)
        confidence = self._confidence(fit)
        if confidence >= _DOUBTFUL:
            return fit
        other = search_nearby(fitter, frame, look, motion.pose, prior)
        if self._confidence(other) < max(confidence + 0.06, 0.58):
            return fit
        offset = step_between(expected, other.pose)
        if np.linalg.norm(offset[:2]) > 1 and self._memory.objects_to(frame, look, other):
            return fit
        return other._replace(offset=offset)

    def _challenge(self, frame: Pixels, fit: Fit, confidence: float) -> Fit | None:
        """A fit that should take over from the track, if there is one."""
        self._suspicion = self._suspicion + 1 if confidence < _SURE else min(self._suspicion + 1, 0)
        if rival := self._by_handle(frame, fit) or self._doubts.challenge(frame, self._look, fit):
            return rival if self._confidence(rival) >= confidence - 0.1 else None
        if self._suspicion == -1:  # by now, whatever hid part of the find has moved on
            own = examined(self._fitter, frame, fit)
            self._doubts = Doubts(
                self._fitter, own, with_lookalikes(self._fitter, frame, self._look, [own])
            )
        if rival := self._second_search(frame, fit):
            return rival
        rival = self._rival.challenge(frame, self._look, fit, confidence)
        # Where part of the object is hidden, a wrong pose can fit the rest better.
        needed = _DOUBTFUL if confidence >= _SURE else _CLEAR
        return rival if rival and self._confidence(rival) >= needed else None

    def _second_search(self, frame: Pixels, fit: Fit) -> Fit | None:
        """Search anew around a suspect track, by the colors that were learned before the doubt."""
        if self._suspicion % (2 if self._suspicion < 0 else 4) != 1 or self._suspicion == 1:
            return None
        fitter, memory, pose = self._fitter, self._memory, fit.pose
        found = search_frame(fitter, frame, memory.look, pose, pose[None, :3, 3], (), self._rng)
        if found is None:
            return None
        other, look = adapted(fitter, frame, *found)
        step, margin = step_between(pose, other.pose), 0.04
        if self._suspicion > 0:  # the track has a past, and may be doubtful only for an occluder
            margin += 0.1 * np.linalg.norm(step[3:]) + 3 * abs(step[2]) / pose[2, 3]
        if (
            lead(other, examined(fitter, frame, fit)) < margin
            or other.quality() < 0.88 * memory.quality
        ):
            return None
        self._look = look
        return other

    def _by_handle(self, frame: Pixels, fit: Fit) -> Fit | None:
        pose = self._blind_turn.proposal(frame, self._look, fit.pose) if self._blind_turn else None
        if pose is None:
            return None
        # The handle may have been learned as background, where the track did not expect it.
        look = self._look.blended(self._fitter.colors(frame, pose), 0.0, 0.8).unmarked()
        other = self._fitter.settle(frame, look, pose, LOOSE)
        if lead(*(examined(self._fitter, frame, one) for one in (other, fit))) < 0.01:
            return None
        self._look = look
        return other

    def _find(
        self, finder: Finder, frame: Pixels, positions: Floats | None, taken: Sequence[Floats]
    ) -> Fit | None:
        trusted = self._suspicion >= 0
        if finder.frames < _COASTING:
            fit = self._follow(frame)
            if self._confidence(fit) >= (RESUMED if trusted else _SURE):
                return fit
        last = self.belief.pose
        found = finder.search(frame, self._look, last, positions, taken, self._confidence, trusted)
        if found is None:
            return None
        self._look, self._suspicion = found.look, 0 if found.in_place else -_PROBATION
        if not found.in_place:
            self._doubts = Doubts(self._fitter, found.fits[0], found.fits)
        return found.fits[0]

    def _restart(self, pose: Floats, velocity: Floats | None) -> None:
        self._motion, self._look = Motion.at(pose, velocity), self._look.unmarked()
        if self._blind_turn:
            self._blind_turn.restart(pose, UNKNOWN)
        self._finder, self._marks_age = None, _MARK_LIFE

    def _confidence(self, fit: Fit) -> float:
        """The share of the usual evidence that is there, if the outline is there at all."""
        share = fit.evidence() / max(fit.mean(self._usual), 1e-9)
        if self._finder is None:  # a change of light spoils the colors, but not the edges
            share = max(
                share, (fit.support[1] - _CHANCE) / max(self._usual[1] - _CHANCE, 0.3) - 0.15
            )
        return float(min(share, 1.0, _outline(fit), fit.in_view / 0.4))

    def _learn(self, frame: Pixels, fit: Fit, confidence: float) -> None:
        fitter, pose, sure = self._fitter, self._motion.pose, confidence >= _DOUBTFUL
        self._look = self._look.blended(fitter.colors(frame, pose, fit), 0.2 if sure else 0.06, 0.3)
        self._memory_age += 1
        if confidence >= _SURE and self._suspicion >= 0 and self._memory_age >= _MEMORY_LIFE:
            self._memory, self._memory_age = Memory(fitter, frame, self._look, fit, self._rng), 0
        # What is usual may sink only slowly, or a creeping occluder would become the object.
        usual = self._usual + 0.1 * (fit.support - self._usual) * (fit.counts > 8)
        self._clearest = np.maximum(0.998 * self._clearest, usual)
        self._usual = np.maximum(usual, 0.85 * self._clearest)
        # Marks also age as the object turns, which distorts them.
        self._marks_age += max(1.0, 40 * float(np.abs(self._motion.velocity[3:5]).sum()))
        if self._marks_age >= _MARK_LIFE and (sure or self._marks_age >= 2 * _MARK_LIFE):
            self._look, self._marks_age = fitter.with_marks(self._look, frame, pose, fit), 0.0


def _settled(fitter: Fitter, frame: Pixels, start: Floats) -> tuple[Look, Fit]:
    """Learn the colors at a pose, fit, and do both again."""
    pose = start
    for stages in (COARSE[1:] + FINE, FINE):
        look = Look.blank().blended(fitter.colors(frame, pose), 1.0, 1.0)
        fit = fitter.fit(frame, look, pose, Motion.at(start).prior(), stages)
        pose = fit.pose
    return look, fit


def _outline(fit: Fit) -> float:
    """The most confidence that the contour alone allows, whatever is usual."""
    return float(fit.support[0] + fit.support[1]) / 0.9
