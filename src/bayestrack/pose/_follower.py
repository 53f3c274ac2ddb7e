"""The default method, frame by frame: predict, fit, judge, search if need be, and learn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._blind_turn import BlindTurn
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._memory import Memory
from bayestrack.pose._motion import GUESS, LOOSE, Motion
from bayestrack.pose._recover import search_frame, search_nearby
from bayestrack.pose._rigid import step_between
from bayestrack.pose._rival import Rival, best_lookalike, lead
from bayestrack.pose._solve import inverse
from bayestrack.pose._start import pose_near

# Confidences: shares of the usual evidence.
LOST = 0.5
_RESUMED = 0.68  # enough to find a lost object again where it was
_DOUBTFUL = 0.75  # below it, other hypotheses are tried and little is learned
_FOUND = 0.85  # enough to find it anywhere
_CLEAR = 0.9  # enough to overrule the track

_CHANCE = 0.2  # the support that edges find in clutter
_COASTING = 3  # lost frames, during which the object is still expected on its path
_PROBATION = 10  # frames after a find elsewhere, during which doubt means lost
_FASTEST_TURN = 0.35  # radians a frame
_MARK_LIFE = 8  # frames


class Belief(NamedTuple):
    """A pose and its covariance, in radii about the mesh's centre."""

    pose: Floats
    cov: Floats
    confidence: float
    visible: bool

    @classmethod
    def seen(cls, pose: Floats, information: Floats, confidence: float) -> "Belief":
        # Most of the error is the same from frame to frame, so filtering does not shrink it.
        return cls(pose, inverse(information / 3 + LOOSE), confidence, confidence >= LOST)

    def lost(self, confidence: float) -> "Belief":
        return Belief(self.pose, self.cov + GUESS, LOST * min(confidence, 0.9), False)


class Follower:
    def __init__(
        self, fitter: Fitter, frame: Pixels, pose: Floats, rng: np.random.Generator
    ) -> None:
        self._fitter, self._rng, self._rival = fitter, rng, Rival(fitter, rng)
        # Marks learned at a rough start pose would hold the track to its error.
        look, fit = _settled(fitter, frame, pose)
        if _outline(fit) < _DOUBTFUL:
            other = _settled(fitter, frame, pose_near(fitter, frame, pose))
            near = np.abs(step_between(pose, other[1].pose)[[0, 1, 3, 4, 5]]).max() < 0.5
            look, fit = other if near and _outline(other[1]) > _CLEAR else (look, fit)
        settled = fit.pose
        self._look = fitter.with_marks(look, frame, settled, fit)
        self._motion, self._viewpoint = Motion.at(settled), fit.viewpoint
        self._memory = Memory(fitter, frame, self._look, fit)
        self._blind_turn = BlindTurn(fitter.mesh, pose)
        self._usual = self._clearest = np.append(0.9 * fit.support[:3], 0.7)
        self._marks_age, self._frames_lost = 0.0, 0
        self._suspicion = 0  # frames of doubt so far; or, if negative, of probation to come
        self.belief = Belief.seen(pose, fit.anchored, self._confidence(fit))

    def step(self, frame: Pixels, positions: Floats | None, taken: Sequence[Floats]) -> Belief:
        fit = self._find(frame, positions, taken) if self._frames_lost else self._follow(frame)
        confidence = self._confidence(fit) if fit else 0.0
        on_probation = self._suspicion < 0 and not self._frames_lost
        if fit is None or confidence < (_DOUBTFUL if on_probation else LOST):
            self._frames_lost += 1
            self.belief = self.belief.lost(confidence)
            return self.belief
        if self._frames_lost:
            self._restart(fit.pose, None)
        elif rival := self._challenge(frame, fit, confidence):
            fit = rival
            self._restart(fit.pose, self._motion.velocity)
        else:
            self._motion = self._motion.updated(
                fit.offset, fit.information, self._fitter.spin(fit.pose)
            )
            self._motion = self._blind_turn.corrected(self._motion, fit)
        self._viewpoint = fit.viewpoint
        self._learn(frame, fit, confidence)
        self.belief = Belief.seen(self._motion.pose, fit.anchored, confidence)
        return self.belief

    def move_camera(self, change: Floats) -> None:
        self._motion = self._motion.carried(change)
        self._memory.move_camera(change)
        self.belief = self.belief._replace(pose=change @ self.belief.pose)

    def let_go(self) -> None:
        self._frames_lost, self.belief = _COASTING, self.belief.lost(0.0)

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
        rival = self._rival.challenge(frame, self._look, fit, confidence)
        self._suspicion = (
            self._suspicion + 1 if confidence < _FOUND else min(self._suspicion + 1, 0)
        )
        if rival is None and self._suspicion % 4 == 3:
            found = search_frame(
                self._fitter, frame, self._look, fit.pose, fit.pose[None, :3, 3], (), self._rng
            )
            if found:
                turn = np.linalg.norm(step_between(fit.pose, found[0].pose)[3:])
                margin = 0.04 + 0.15 * turn * (self._suspicion > 0)
                rival = found[0].unmarked() if lead(found[0], fit) > margin else None
        # Where part of the object is hidden, a wrong pose can fit the rest better.
        needed = _DOUBTFUL if confidence >= _FOUND else _CLEAR
        return rival if rival and self._confidence(rival) >= needed else None

    def _find(self, frame: Pixels, positions: Floats | None, taken: Sequence[Floats]) -> Fit | None:
        if self._frames_lost < _COASTING:
            fit = self._follow(frame)
            if self._confidence(fit) >= (_FOUND if self._suspicion < 0 else _RESUMED):
                return fit
        last, taken = self.belief.pose, [*taken, *self._memory.bystanders()]
        found = search_frame(self._fitter, frame, self._look, last, positions, taken, self._rng)
        if found is None:
            return None
        # Marks favour the right pose, but may have turned out of sight.
        fit, jump = found[0].unmarked(), step_between(last, found[0].pose)
        turn = np.linalg.norm(jump[3:] - self._fitter.spin(last) @ jump[3:])
        # The part of an object that still shows can look like the whole, seen from another side.
        if turn > _FASTEST_TURN * (self._frames_lost + 1):
            return None
        near = np.linalg.norm(jump[:3]) < 1 and turn < 0.3
        near &= self._suspicion >= 0
        if self._confidence(fit) < (_RESUMED if near else _FOUND):
            return None
        if not near and self._memory.objects_to(frame, found[1], fit):
            return None
        self._look, self._suspicion = found[1], 0 if near else -_PROBATION
        return fit if near else best_lookalike(self._fitter, frame, self._look, fit)

    def _restart(self, pose: Floats, velocity: Floats | None) -> None:
        self._motion, self._look = Motion.at(pose, velocity), self._look.unmarked()
        self._blind_turn = BlindTurn(self._fitter.mesh, pose)
        self._frames_lost, self._marks_age = 0, _MARK_LIFE

    def _confidence(self, fit: Fit) -> float:
        """The share of the usual evidence that is there, if the outline is there at all."""
        share = fit.evidence() / max(fit.mean(self._usual), 1e-9)
        if not self._frames_lost:  # a change of light spoils the colors, but not the edges
            share = max(
                share, (fit.support[1] - _CHANCE) / max(self._usual[1] - _CHANCE, 0.3) - 0.15
            )
        return float(min(share, 1.0, _outline(fit), fit.in_view / 0.4))

    def _learn(self, frame: Pixels, fit: Fit, confidence: float) -> None:
        fitter, pose, sure = self._fitter, self._motion.pose, confidence >= _DOUBTFUL
        self._look = self._look.blended(fitter.colors(frame, pose, fit), 0.2 if sure else 0.06, 0.3)
        if confidence >= _FOUND and self._suspicion >= 0:
            self._memory.refresh(frame, self._look, fit)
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
