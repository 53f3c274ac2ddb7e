"""The default method, frame by frame: predict, fit, judge, search if need be, and learn."""

from collections.abc import Sequence

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._afterthought import Afterthought
from bayestrack.pose._belief import Belief
from bayestrack.pose._blind_turn import UNKNOWN, BlindTurn
from bayestrack.pose._challenger import Challenger
from bayestrack.pose._confidence import CLEAR, DOUBTFUL, LOST, RESUMED, SURE, Confidence, of_outline
from bayestrack.pose._finder import CLUTTER, Find, Finder
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._memory import Memory
from bayestrack.pose._motion import Motion
from bayestrack.pose._recover import search_nearby
from bayestrack.pose._rigid import step_between
from bayestrack.pose._start import pose_near

_COASTING = 3  # lost frames, during which the object is still expected on its path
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
        self._fitter, self._rng = fitter, rng
        # Marks learned at a rough start pose would hold the track to its error.
        look, fit = _settled(fitter, frame, pose)
        if not found and of_outline(fit) < DOUBTFUL:
            other = _settled(fitter, frame, pose_near(fitter, frame, pose))
            near = np.abs(step_between(pose, other[1].pose)[[0, 1, 3, 4, 5]]).max() < 0.5
            look, fit = other if near and of_outline(other[1]) > CLEAR else (look, fit)
        self._look, self._marks_age = fitter.with_marks(look, frame, fit.pose, fit), 0.0
        self._motion, self._viewpoint = Motion.at(fit.pose), fit.viewpoint
        self._memory, self._memory_age = Memory(fitter, frame, self._look, fit, rng), 0
        self._confidence = Confidence(fit)
        self._challenger = Challenger(fitter, self._confidence, found or [fit], rng)
        self._finder: Finder | None = None  # while the object is lost
        self._afterthought: Afterthought | None = None  # after a find elsewhere
        handle = fitter.mesh._handle
        self._blind_turn = handle and BlindTurn(fitter, handle, pose, UNKNOWN if found else 0.0)
        if self._blind_turn:
            self._blind_turn.look_for_handle(frame, look, fit.pose)
        self.belief = self._seen(pose, fit, self._confidence_of(fit))
        if fit.quality() < CLUTTER:
            self.let_go()

    def step(self, frame: Pixels, positions: Floats | None, taken: Sequence[Floats]) -> Belief:
        finder = self._finder
        if self._afterthought and self._afterthought.over:
            self._afterthought = None
        fit = self._find(finder, frame, positions, taken) if finder else self._follow(frame)
        confidence = self._confidence_of(fit) if fit else 0.0
        if fit is None or confidence < LOST or (not finder and self._fails(frame, fit, confidence)):
            self._lose(confidence)
            return self.belief
        if finder:
            self._restart(fit.pose, None)
        elif self._afterthought and (better := self._afterthought.better(frame, fit, taken)):
            self._accept(better)
            self._restart(better.fits[0].pose, None)
            self.belief = self.belief.lost(confidence)  # so that no one joins the two tracks
            return self.belief
        else:
            fit = self._go_on(frame, fit, confidence)
        self._viewpoint = fit.viewpoint
        self._learn(frame, fit, confidence)
        self.belief = self._seen(self._motion.pose, fit, confidence)
        return self.belief

    def move_camera(self, change: Floats) -> None:
        self._motion = self._motion.carried(change)
        self._memory.move_camera(change)
        if self._afterthought:
            self._afterthought.move_camera(change, self._memory)
        self.belief = self.belief._replace(pose=change @ self.belief.pose)

    def let_go(self) -> None:
        self._lose(0.0, _COASTING)

    def _follow(self, frame: Pixels) -> Fit:
        fitter, look, motion = self._fitter, self._look, self._motion
        expected, prior = motion.expected(), motion.prior()
        pose, offset = fitter.approach(frame, look, expected, prior, self._viewpoint)
        fit = fitter.fit(frame, look, pose, prior, FINE, offset)
        confidence = self._confidence_of(fit)
        if confidence >= DOUBTFUL:
            return fit
        other = search_nearby(fitter, frame, look, motion.pose, prior)
        if self._confidence_of(other) < max(confidence + 0.06, 0.58):
            return fit
        offset = step_between(expected, other.pose)
        if np.linalg.norm(offset[:2]) > 1 and self._memory.objects_to(frame, look, other):
            return fit
        self._challenger.after_jolt()
        return other._replace(offset=offset)

    def _go_on(self, frame: Pixels, fit: Fit, confidence: float) -> Fit:
        """Filter the fit into the track, or start again from one that beats it."""
        turn, look = self._blind_turn, self._look
        proposal = turn.look_for_handle(frame, look, fit.pose) if turn else None
        if winner := self._challenger.challenge(
            frame, look, fit, confidence, self._memory, proposal
        ):
            fit, self._look = winner
            self._restart(fit.pose, self._motion.velocity)
            return fit
        motion = self._motion.updated(fit.offset, fit.information, self._fitter.spin(fit.pose))
        self._motion = turn.corrected(frame, motion, fit) if turn else motion
        return fit

    def _find(
        self, finder: Finder, frame: Pixels, positions: Floats | None, taken: Sequence[Floats]
    ) -> Fit | None:
        trusted = self._challenger.trusted
        if trusted and finder.frames < _COASTING:
            fit = self._follow(frame)
            if self._confidence_of(fit) >= RESUMED:
                return fit
        look, last = self._look if trusted else self._memory.look, self.belief.pose
        found = finder.search(frame, look, last, positions, taken, self._confidence, trusted)
        if found is None:
            return None
        self._accept(found)
        if not found.in_place:
            self._afterthought = Afterthought(self._fitter, finder, look, last, self._confidence)
        return found.fits[0]

    def _accept(self, found: Find) -> None:
        self._look, self._afterthought = found.look, None
        self._challenger.after_find(found.fits, found.in_place)

    def _fails(self, frame: Pixels, fit: Fit, confidence: float) -> bool:
        """Whether a find on probation has turned out not to be the object."""
        if self._challenger.trusted:
            return False
        return confidence < DOUBTFUL or self._memory.looks_unlike(frame, fit, whole=False)

    def _lose(self, confidence: float, frames: int = 1) -> None:
        if self._finder is None:
            self._finder = Finder(self._fitter, self._memory, self._motion.velocity, self._rng)
        self._finder.frames += frames
        self.belief = self.belief.lost(confidence)

    def _restart(self, pose: Floats, velocity: Floats | None) -> None:
        self._motion, self._look = Motion.at(pose, velocity), self._look.unmarked()
        if self._blind_turn:
            self._blind_turn.restart(pose, UNKNOWN)
        self._finder, self._marks_age = None, _MARK_LIFE

    def _confidence_of(self, fit: Fit) -> float:
        return self._confidence.of(fit, tracking=self._finder is None)

    def _seen(self, pose: Floats, fit: Fit, confidence: float) -> Belief:
        belief = Belief.seen(pose, fit.anchored, fit.quality(), confidence)
        self._challenger.doubts.widen(belief.cov, pose)
        if self._blind_turn:
            self._blind_turn.widen(belief.cov, pose)
        return belief

    def _learn(self, frame: Pixels, fit: Fit, confidence: float) -> None:
        fitter, pose, clear = self._fitter, self._motion.pose, confidence >= DOUBTFUL
        counts = fitter.colors(frame, pose, fit, self._look)
        self._look = self._look.blended(counts, 0.2 if clear else 0.06, 0.3)
        self._confidence.learn(fit)
        self._memory_age += 1
        sure = confidence >= SURE and not self._challenger.probation
        if sure and self._memory_age >= _MEMORY_LIFE:
            self._memory = Memory(fitter, frame, self._look, fit, self._rng, self._memory.quality)
            self._memory_age = 0
        # Marks also age as the object turns, which distorts them.
        self._marks_age += max(1.0, 40 * float(np.abs(self._motion.velocity[3:5]).sum()))
        if self._marks_age >= _MARK_LIFE and (clear or self._marks_age >= 2 * _MARK_LIFE):
            self._look, self._marks_age = fitter.with_marks(self._look, frame, pose, fit), 0.0


def _settled(fitter: Fitter, frame: Pixels, start: Floats) -> tuple[Look, Fit]:
    """Learn the colors at a pose, fit, and do both again."""
    pose = start
    for stages in (COARSE[1:] + FINE, FINE):
        look = Look.blank().blended(fitter.colors(frame, pose), 1.0, 1.0)
        fit = fitter.fit(frame, look, pose, Motion.at(start).prior(), stages)
        pose = fit.pose
    return look, fit
