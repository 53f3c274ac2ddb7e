"""Fitting a pose to one frame, coarse to fine, from the color, edge and texture cues.

Poses here are of the mesh scaled to the unit sphere about its centre, so no unit matters.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats, Floats32
from bayestrack.pose._camera import PinholeCamera
from bayestrack.pose._edges import measure_edges
from bayestrack.pose._lines import N_COLUMNS, SUPPORT, Pixels, U, V, project_lines
from bayestrack.pose._mesh import Mesh
from bayestrack.pose._regions import (
    N_BINS,
    N_SECTORS,
    bin_table,
    blend_colors,
    count_colors,
    measure_regions,
    trust_within,
)
from bayestrack.pose._rigid import eye_of, moved
from bayestrack.pose._solve import Cues, newton_step
from bayestrack.pose._texture import NO_MARKS, find_marks, measure_marks
from bayestrack.pose._viewpoint import Viewpoint


class Stage(NamedTuple):
    segment: float  # the length of a color segment, in radii
    n_lines: int
    edge_reach: int  # 0 for no edges
    marks: bool


COARSE = (Stage(0.06, 64, 0, False), Stage(0.03, 64, 0, True))
FINE = (Stage(0.015, 96, 4, True), Stage(0.012, 128, 2, True))

_WORTH = (0.4, 0.3, 0.1, 0.2)
_NO_LINES = np.empty((0, N_COLUMNS))
_NO_SPIN = np.zeros((3, 3))
_NO_COLORS = np.zeros((2, N_SECTORS + 1, N_BINS), np.float32)


@dataclass(frozen=True)
class Look:
    """What has been learned of the object's appearance, and of its background's."""

    histograms: Floats32
    votes: Floats32
    marks: Floats32

    @classmethod
    def blank(cls) -> "Look":
        return cls(_NO_COLORS, _NO_COLORS[0], NO_MARKS)

    def unmarked(self) -> "Look":
        return replace(self, marks=NO_MARKS)

    def blended(self, counts: Floats32, foreground: float, background: float) -> "Look":
        return Look(*blend_colors(self.histograms, counts, foreground, background), self.marks)


class Fit(NamedTuple):
    pose: Floats
    offset: Floats  # the step from the prior's mean
    information: Floats
    anchored: Floats  # the information without the marks, which tell only of motion
    support: Floats  # the mean over the lines in view, for color, contour, inner edges, texture
    counts: Floats  # of lines in view
    exact: Floats  # the support, with a tolerance well under a pixel
    in_view: float  # the share of the contour
    viewpoint: Viewpoint
    trust: Floats  # for each contour point
    cues: Cues  # the lines of the last stage
    shading: float = 0.0  # if it has been examined

    def unmarked(self) -> "Fit":
        return self._replace(counts=self.counts * [1, 1, 1, 0])

    def mean(self, support: list[float]) -> float:
        """Over the cues, of which those with few lines count less."""
        total = weighted = 1e-9
        for worth, count, value in zip(_WORTH, self.counts.tolist(), support, strict=True):
            weight = worth if count > 32 else worth * count / 32
            total, weighted = total + weight, weighted + weight * value
        return weighted / total

    def evidence(self) -> float:
        """How much of the object the frame bears out, from 0 to 1."""
        # A few lines at the border of the frame agree with anything.
        return self.mean(self.support.tolist()) * min(self.in_view / 0.4, 1.0)

    def quality(self) -> float:
        """How closely the frame has the mesh's outline and edges. Clutter gives up to 0.35."""
        color, contour, inner, _ = ((self.support + self.exact) / 2).tolist()
        outline, lengths = (color + contour) / 2, self.viewpoint.lengths
        # Few inner edges are easily matched, so they cannot make up for a poor outline.
        gain = 0.4 * lengths[1] / max(sum(lengths), 1e-9) * min(inner - outline, 0.15)
        return float((outline + gain) * min(self.in_view / 0.6, 1.0))


class Fitter:
    def __init__(self, mesh: Mesh, camera: PinholeCamera) -> None:
        self.mesh, self.camera = mesh, camera
        self.focal = math.sqrt(camera.matrix[0, 0] * camera.matrix[1, 1])

    def size(self, pose: Floats) -> float:
        """The object's radius in pixels."""
        return self.focal / max(float(pose[2, 3]), 1.0)

    def viewpoint(self, pose: Floats) -> Viewpoint:
        return self.mesh._seen_from(*eye_of(pose))

    def spin(self, pose: Floats) -> Floats:
        """The projection onto the rotations that leave the shape unchanged."""
        if not len(self.mesh.spin_axes):
            return _NO_SPIN
        axes = self.mesh.spin_axes @ pose[:3, :3].T
        return axes.T @ axes

    def approach(
        self, frame: Pixels, look: Look, pose: Floats, prior: Floats, view: Viewpoint
    ) -> tuple[Floats, Floats]:
        """The pose after the coarse stages, and the step to it."""
        offset, spin = np.zeros(6), self.spin(pose)
        for stage in COARSE:
            step = self._step(frame, look, pose, prior, offset, view, spin, stage)[0]
            pose, offset = moved(pose, step), offset + step
        return pose, offset

    def fit(
        self,
        frame: Pixels,
        look: Look,
        pose: Floats,
        prior: Floats,
        stages: tuple[Stage, ...],
        offset: Floats | None = None,
        viewpoint: Viewpoint | None = None,
    ) -> Fit:
        """`prior` is the precision of the step from a mean that lies `offset` behind `pose`."""
        offset = np.zeros(6) if offset is None else offset
        view, spin = viewpoint or self.viewpoint(pose), self.spin(pose)
        for stage in stages:
            step, equations, tally, cues = self._step(
                frame, look, pose, prior, offset, view, spin, stage
            )
            pose, offset = moved(pose, step), offset + step
        trust = np.minimum(cues[0][:, SUPPORT] + cues[1][:, SUPPORT], 1.0)
        anchored, information = equations[:, :, :6].copy()
        support, counts, exact = tally
        in_view = counts.item(0) / max(len(trust), 1)
        return Fit(
            pose, offset, information, anchored, support, counts, exact, in_view, view, trust, cues
        )

    def settle(self, frame: Pixels, look: Look, pose: Floats, prior: Floats) -> Fit:
        """Fit from a rough guess, taking a new viewpoint on the way."""
        rough = self.fit(frame, look, pose, prior, COARSE[1:] + FINE[:1])
        return self.fit(frame, look, rough.pose, prior, FINE)

    def _step(
        self,
        frame: Pixels,
        look: Look,
        pose: Floats,
        prior: Floats,
        offset: Floats,
        view: Viewpoint,
        spin: Floats,
        stage: Stage,
    ) -> tuple[Floats, Floats, Floats, Cues]:
        lens, size = self.camera._lens, self.size(pose)
        pixel, segment = max(1.0, size / 150), max(1.0, stage.segment * size)
        points = view.contour[: stage.n_lines]
        regions = project_lines(points, pose, lens, frame)
        contour = inner = marks = _NO_LINES
        if stage.edge_reach:
            contour = regions.copy()
            inner = project_lines(view.inner[: stage.n_lines // 2], pose, lens, frame)
            measure_edges(contour, frame, pixel, stage.edge_reach)
            measure_edges(inner, frame, pixel, stage.edge_reach)
        measure_regions(regions, points, frame, bin_table(), look.votes, segment)
        if stage.marks and len(look.marks):
            marks = project_lines(look.marks, pose, lens, frame)
            measure_marks(marks, look.marks, frame)
        spread = stage.edge_reach * pixel / 3 if stage.edge_reach else 2 * segment
        cues = regions, contour, inner, marks
        return *newton_step(cues, prior, offset, spin, spread, max(pixel, segment)), cues

    def colors(
        self, frame: Pixels, pose: Floats, fit: Fit | None = None, look: Look | None = None
    ) -> Floats32:
        """Color counts of the object and around it. A fit keeps out what hides the object."""
        view = fit.viewpoint if fit else self.viewpoint(pose)
        trust = fit.trust if fit else np.ones(len(view.contour))
        lines, surface = self._regions(frame, pose, view, len(trust))
        reach = max(6.0, 0.2 * self.size(pose))
        votes = (look or Look.blank()).votes[-1]
        return count_colors(lines, view.contour, trust, surface, frame, bin_table(), votes, reach)

    def with_marks(self, look: Look, frame: Pixels, pose: Floats, fit: Fit) -> Look:
        lines, surface = self._regions(frame, pose, fit.viewpoint, len(fit.trust))
        clear = fit.viewpoint.surface[trust_within(lines, fit.trust, surface) > 0.45]
        step, lens = max(1.0, self.size(pose) / 60), self.camera._lens
        marks = find_marks(clear, pose, lens, frame, step)
        # A mark that reaches the contour would hold some of the background.
        placed = project_lines(marks, pose, lens, frame)
        du, dv = placed[:, U, None] - lines[:, U], placed[:, V, None] - lines[:, V]
        marks = marks[(du * du + dv * dv > (4.5 * step) ** 2).all(axis=1)]
        return replace(look, marks=marks if len(marks) >= 8 else NO_MARKS)

    def _regions(
        self, frame: Pixels, pose: Floats, view: Viewpoint, count: int
    ) -> tuple[Floats, Floats]:
        lens = self.camera._lens
        return project_lines(view.contour[:count], pose, lens, frame), project_lines(
            view.surface, pose, lens, frame
        )

    def outline(self, pose: Floats) -> Floats:
        """The pixels of the contour points that are before the camera."""
        points = self.viewpoint(pose).contour[:, :3] @ pose[:3, :3].T + pose[:3, 3]
        pixels = self.camera.project(points)
        return np.asarray(pixels[np.isfinite(pixels[:, 0])])

    def box(self, pose: Floats) -> Floats:
        pixels = self.outline(pose)
        if not len(pixels):
            return np.array([0.0, 0.0, 1.0, 1.0])
        low = pixels.min(axis=0)
        return np.append(low + 0.5, np.maximum(pixels.max(axis=0) - low, 1))
