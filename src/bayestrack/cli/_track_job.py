"""The work of `bayestrack track`: from the files in to the files out."""

import csv
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

import numpy as np

from bayestrack import io, plot, tracking
from bayestrack._types import Floats, Image
from bayestrack.cli._common import Box, tell
from bayestrack.cli._track_loop import each_frame

COLUMNS = ["frame", "time", "x", "y", "width", "height", "confidence", "visible"]


class TrackJob:
    def __init__(
        self,
        source: Path,
        output: Path,
        overlay: Path | None,
        truth: Path | None,
        rate: float | None,
        overwrite: bool,
    ) -> None:
        self.video = io.read_video(source, rate)
        self.output, self.overlay, self.overwrite = output, overlay, overwrite
        self.truth = None if truth is None else _read_truth(truth, self.video)
        io.check_outputs([output, overlay], overwrite=overwrite, inputs=[source, truth])

    def run(self, boxes: list[Box], method: str, smooth: bool, seed: int) -> None:
        if self.truth is not None and len(boxes) > 1:
            raise ValueError("--truth scores one target: give at most one --box with it")
        times: list[float] = []
        rows: list[Sequence[tracking.Estimate]] = []
        with each_frame(self.video) as frames, ExitStack() as outputs:
            table = outputs.enter_context(io.whole_file(self.output, overwrite=self.overwrite))
            film = self.overlay and outputs.enter_context(
                io.write_video(self.overlay, self.video.rate, overwrite=self.overwrite)
            )
            for image, time in frames:
                if not rows:
                    first = boxes or [self._first_box(image)]
                    targets = tracking.MultiTracker(
                        image, first, tracker=tracking.METHODS[method], rng=seed
                    )
                    started = perf_counter()
                rows.append(targets.update(image) if rows else targets.estimates)
                times.append(time)
                if film:
                    particles = np.concatenate([each.particles for each in targets.trackers])
                    film(plot.draw_estimate(image, rows[-1], particles), time)
            speed = len(rows) / (perf_counter() - started)
            tracks = list(zip(*rows, strict=True))
            paths = [np.array([e.box for e in track]) for track in tracks]
            try:
                paths = [tracking.smooth_track(track) for track in tracks] if smooth else paths
            except KeyboardInterrupt:  # a second Ctrl-C, likely while the smoother compiles
                tell("the boxes are not smoothed")
            _write_table(table, times, tracks, paths)
        seen = np.mean([estimate.visible for row in rows for estimate in row])
        print(
            f"Wrote {self.output}: {len(rows)} frames at {speed:.0f} a second, {seen:.0%} visible"
        )
        if self.overlay:
            print(f"Wrote {self.overlay}")
        if self.truth is not None:
            score = tracking.score(paths[0], self.truth)
            print(f"Success AUC {score.auc:.3f}, precision {score.precision:.3f} (20 px)")

    def _first_box(self, image: Image) -> Box:
        if self.truth is None:
            return plot.select_box(image)
        if np.isnan(self.truth[0]).any():
            raise ValueError("the annotation has no target in the first frame: give --box")
        return tuple(self.truth[0].tolist())


def _read_truth(path: Path, video: io.Video) -> Floats:
    truth = io.read_boxes(path)
    # The declared count is free, but may be absent or include frames that an edit hides.
    if len(truth) != video.n_frames and len(truth) != (count := video.count_frames()):
        raise ValueError(
            f"{path} has {len(truth)} boxes but {video.path} has {count} frames: "
            "give an annotation with one row for each frame"
        )
    return truth


def _write_table(
    path: Path,
    times: list[float],
    tracks: Sequence[Sequence[tracking.Estimate]],
    boxes: list[Floats],
) -> None:
    several = len(tracks) > 1
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS + ["target"] * several)
        for frame, time in enumerate(times):
            for target, track in enumerate(tracks):
                box = [f"{value:.3f}" for value in boxes[target][frame]]
                state = [f"{track[frame].confidence:.4f}", int(track[frame].visible)]
                writer.writerow([frame, f"{time:.6f}", *box, *state] + [target] * several)
