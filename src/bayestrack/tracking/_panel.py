"""A tracker's cues, asked as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats
from bayestrack.tracking._boxes import resize_box
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._upright import resized, shaped_like, upright

# Boxes here turn with the target. A cue that does not is shown upright ones.


def propose(cues: Sequence[Cue], frame: Frame, prediction: Prediction) -> Prediction:
    """The prediction, with the proposals of every cue."""
    for cue in cues:
        turn = 0.0 if cue.turns else frame.turn
        shown = prediction
        if turn:
            box, proposals = upright(prediction.box, turn), upright(prediction.proposals, turn)
            shown = Prediction(box, prediction.searching, prediction.camera_shift, proposals)
        boxes = cue.propose(frame, shown)
        if boxes is not None and np.size(boxes):
            boxes = np.atleast_2d(boxes)
            boxes = _checked(boxes, cue, "propose", len(boxes), 4)
            boxes = shaped_like(boxes, prediction.box, turn)
            prediction = replace(prediction, proposals=np.vstack([prediction.proposals, boxes]))
    return prediction


def log_likelihood(cues: Sequence[Cue], frame: Frame, boxes: Floats) -> Floats:
    total, plain = np.zeros(len(boxes)), upright(boxes, frame.turn)
    for cue in _with("log_likelihood", cues):
        scores = cue.log_likelihood(frame, (boxes if cue.turns else plain).copy())
        total += _checked(scores, cue, "log_likelihood", len(boxes))
    return total


def resize(cues: Sequence[Cue], frame: Frame, box: Floats) -> Floats:
    """The box, as each cue in turn resizes it."""
    for cue in _with("resize", cues):
        shown = box if cue.turns else upright(box, frame.turn)
        size = np.maximum(_checked(cue.resize(frame, shown), cue, "resize", 2), 1.0)
        box = resize_box(
            box, size if shown is box else resized(box[2:], size / shown[2:], frame.turn)
        )
    return box


def turn(cues: Sequence[Cue], frame: Frame, box: Floats) -> float:
    return sum(float(_checked(cue.turn(frame, box), cue, "turn")) for cue in _with("turn", cues))


def evidence(cues: Sequence[Cue], frame: Frame, box: Floats, best: dict[int, float]) -> float:
    """`best` keeps the most that each cue with only a likelihood has given.

    A likelihood may have any constant factor. One that is never positive counts from its best.
    """
    total, plain = 0.0, upright(box, frame.turn)
    for index, cue in enumerate(cues):
        own = _has(cue, "evidence")
        if own or _has(cue, "log_likelihood"):
            shown = (box if cue.turns else plain).copy()
            value = float(_checked(cue.evidence(frame, shown), cue, "evidence"))
            if not own and value > -np.inf:
                best[index] = max(best.get(index, value), value)
                value -= min(best[index], 0)
            total += value
    return total


def learn(cues: Sequence[Cue], frame: Frame, box: Floats, confidence: float) -> None:
    plain = upright(box, frame.turn)
    for cue in cues:
        cue.learn(frame, box if cue.turns else plain, confidence)


def _has(cue: Cue, method: str) -> bool:
    """Whether the cue has its own such method. Asking for no opinion would take time."""
    return getattr(getattr(cue, method), "__func__", None) is not getattr(Cue, method)


def _with(method: str, cues: Sequence[Cue]) -> list[Cue]:
    return [cue for cue in cues if _has(cue, method)]


def _checked(result: ArrayLike, cue: Cue, method: str, *shape: int) -> Floats:
    values = np.asarray(result, dtype=np.float64)
    # A likelihood may be zero; nothing else may be infinite.
    valid = values < np.inf if method in ("log_likelihood", "evidence") else np.isfinite(values)
    if values.shape != shape or np.count_nonzero(valid) < valid.size:
        raise ValueError(
            f"{type(cue).__name__}.{method} must give finite numbers of shape {shape}, "
            f"but gave {'NaN or infinity' if values.shape == shape else f'shape {values.shape}'}"
        )
    return values
