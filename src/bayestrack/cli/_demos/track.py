"""A target among clutter, which changes size, is covered, and returns elsewhere."""

from pathlib import Path
from time import perf_counter

import numpy as np
from matplotlib.figure import Figure

from bayestrack import io, plot, tracking
from bayestrack.cli._common import progress
from bayestrack.simulation import BoxScene

HIDDEN = range(130, 180)


def run(folder: Path, seed: int) -> None:
    scene = BoxScene(300, (640, 480), hidden=HIDDEN, rng=seed)
    tracker = tracking.Tracker(scene.frame(0), scene.boxes[0], rng=seed)
    estimates, seconds = [], []
    with io.write_video(folder / "track.mp4", rate=30) as write:
        for index, frame in enumerate(progress(scene, "Tracking", len(scene))):
            start = perf_counter()
            estimates.append(tracker.update(frame) if index else tracker.estimate)
            seconds.append(perf_counter() - start)
            write(plot.draw_estimate(frame, estimates[-1], tracker.particles))

    score = tracking.score([estimate.box for estimate in estimates], scene.boxes)
    figure = Figure(figsize=(11, 4), layout="constrained")
    over_time, overall = figure.subplots(1, 2, width_ratios=(2, 1))
    plot.track_quality(estimates, scene.boxes, ax=over_time)
    plot.success({"Tracker": score}, ax=overall)
    figure.savefig(folder / "track.png")

    lost = sum(not estimates[index].visible for index in HIDDEN)
    print(f"Accuracy: success AUC {score.auc:.3f}, precision {score.precision:.3f} (20 px)")
    print(f"Reported lost in {lost} of the {len(HIDDEN)} frames in which the target is covered")
    print(f"Frame rate: {1 / np.median(seconds):.0f} frames a second at 640x480 (median update)")
