"""Accuracy of the box trackers on real and generated video."""

import itertools
import time
import tracemalloc
from collections import defaultdict
from functools import partial

import numpy as np
import pytest

from bayestrack import tracking
from bayestrack.simulation import BoxScene
from bayestrack.tracking._tracker import DYNAMICS
from benchmarks import sequences
from benchmarks.camera_moves import roll, shake
from benchmarks.hiding import HIDDEN, PATIENCE, hide
from tests.tracking.recovery import hide_and_return

SEEDS = range(3)
CUES = {
    "SearchCue": tracking.SearchCue,
    "ContrastCue": tracking.ContrastCue,
    "CorrelationCue": tracking.CorrelationCue,
    "SizeCue, scale": partial(tracking.SizeCue, "scale"),
    "SizeCue, aspect": partial(tracking.SizeCue, "aspect"),
    "TurnCue": tracking.TurnCue,
}


def without(name):
    def make(frame, box, rng):
        cues = [cue() for other, cue in CUES.items() if other != name]
        return tracking.ParticleTracker(
            frame, box, cues, dynamics=DYNAMICS, moving_camera=True, n_particles=400, rng=rng
        )

    return make


ABLATIONS = {name: without(name) for name in CUES}
ABLATIONS["The camera's motion"] = partial(tracking.Tracker, moving_camera=False)
METHODS = {
    "Tracker": tracking.Tracker,
    "ColorTracker": tracking.ColorTracker,
    "paper": partial(tracking.ColorTracker, contrast=0),
    **ABLATIONS,
}


@pytest.fixture(scope="module")
def real(data):
    """For each method, (sequence, estimates) of every run, and the seconds for a frame."""
    runs, seconds, frames_done = defaultdict(list), defaultdict(float), 0
    for sequence in sequences.load(data):
        frames = (frame.image for frame in sequence.video)
        first, trackers = next(frames), []
        for (name, make), seed in itertools.product(METHODS.items(), SEEDS):
            tracker = make(first, sequence.truth[0], rng=seed)
            runs[name].append((sequence, [tracker.estimate]))
            trackers.append((name, tracker, runs[name][-1][1]))
        while chunk := list(itertools.islice(frames, 60)):
            for name, tracker, estimates in trackers:
                start = time.process_time()
                estimates.extend(map(tracker.update, chunk))
                seconds[name] += time.process_time() - start
            frames_done += len(chunk) * len(SEEDS)
    return runs, {name: total / frames_done for name, total in seconds.items()}


def boxes_of(estimates):
    return [estimate.box for estimate in estimates]


def mean_auc(runs, keep=lambda sequence: True, boxes=boxes_of):
    return np.mean([tracking.score(boxes(e), s.truth).auc for s, e in runs if keep(s)])


def test_success_auc(real, figure, row):
    runs = real[0]
    parts = {
        "All 26": lambda sequence: True,
        "17 used in tuning": lambda sequence: not sequence.held_out,
        "9 held out": lambda sequence: sequence.held_out,
    }
    header = ["Success AUC, mean of 3 seeds", "Tracker", "CSRT", "NanoTrack"]
    for label, keep in parts.items():
        chosen = [sequence for sequence, _ in runs["Tracker"] if keep(sequence)]
        csrt = np.mean([sequence.csrt_auc for sequence in chosen])
        nanotrack = np.mean([sequence.nanotrack_auc for sequence in chosen])
        auc = mean_auc(runs["Tracker"], keep)
        row(header, [label, f"{auc:.3f}", f"{csrt:.3f}", f"{nanotrack:.3f}"])
        if label == "All 26":
            figure("`Tracker`: AUC over CSRT's", f"{auc - csrt:+.3f}", "+0.10", auc >= csrt + 0.1)
    smoothed = mean_auc(runs["Tracker"], boxes=tracking.smooth_track)
    figure("`Tracker` and `smooth_track`: AUC", f"{smoothed:.3f}")
    color = mean_auc(runs["ColorTracker"])
    figure("`ColorTracker`: AUC (tuned on all 26)", f"{color:.3f}", "at least 0.33", color >= 0.33)
    figure(
        "`ColorTracker(contrast=0)`, the paper's likelihood: AUC", f"{mean_auc(runs['paper']):.3f}"
    )


def wrong_reports(runs):
    overlaps = np.concatenate([tracking.overlap(boxes_of(e), s.truth) for s, e in runs])
    visible = np.array([estimate.visible for _, estimates in runs for estimate in estimates])
    return visible[~(overlaps > 0)].mean(), 1 - visible[overlaps > 0.5].mean()


def test_confidence(real, figure):
    runs = real[0]["Tracker"]
    false, missed = wrong_reports(runs)
    held = wrong_reports([run for run in runs if run[0].held_out])
    what = "Frames with no overlap, or no target, that are reported visible"
    figure(what, f"{false:.1%} (held out: {held[0]:.1%})", "at most 20%", false <= 0.2)
    what = "Frames with overlap over 0.5 that are reported lost"
    figure(what, f"{missed:.1%} (held out: {held[1]:.1%})", "at most 5%", missed <= 0.05)
    found = []
    for sequence, estimates in runs:
        if sequence.name == "group3_2":
            overlaps = tracking.overlap(boxes_of(estimates), sequence.truth)
            found.append((overlaps[np.flatnonzero(np.isnan(overlaps))[-1] + 1 :] > 0.5).mean())
    what = "group3_2: frames with overlap over 0.5 after the target's absence, worst seed"
    figure(what, f"{min(found):.0%}", "found again", min(found) > 0.5)


def found_again(data, makers, pause, seeds=SEEDS):
    """For each maker, whether each run finds the painted-out target, by `held_out`."""
    found = {name: {False: [], True: []} for name in makers}
    for sequence in sequences.load(data):
        frames = [frame.image for frame in itertools.islice(sequence.video, 70)]
        start = min(10, len(frames) - HIDDEN - PATIENCE)
        frames, truth = zip(*hide(frames, sequence.truth, start, pause=pause), strict=True)
        for (name, make), seed in itertools.product(makers.items(), seeds):
            tracker = make(frames[0], truth[0], rng=seed)
            last = list(map(tracker.update, frames[1:]))[-PATIENCE:]
            right = tracking.overlap(boxes_of(last), truth[-PATIENCE:]) > 0.3
            found[name][sequence.held_out].append((right & [e.visible for e in last]).any())
    return found


def auc_with_camera(data, makers, move):
    """For each maker, the mean AUC over the first 100 frames as a moving camera would see them."""
    scores = defaultdict(list)
    for sequence in sequences.load(data):
        frames = (frame.image for frame in itertools.islice(sequence.video, 100))
        frames, truth = zip(*move(frames, sequence.truth), strict=True)
        for name, make in makers.items():
            tracker = make(frames[0], truth[0], rng=0)
            estimates = [tracker.estimate, *map(tracker.update, frames[1:])]
            scores[name].append(tracking.score(boxes_of(estimates), truth).auc)
    return {name: np.mean(values) for name, values in scores.items()}


def test_what_each_part_adds(data, real, row):
    runs, seconds = real
    makers = {"Tracker": tracking.Tracker, **ABLATIONS}
    found = found_again(data, makers, pause=True, seeds=[0])
    columns = {
        "AUC": {name: mean_auc(runs[name]) for name in makers},
        "AUC, camera shaken": auc_with_camera(data, makers, shake),
        "AUC, camera rolling": auc_with_camera(data, makers, roll),
        "Painted out, found": {name: np.mean(p[False] + p[True]) for name, p in found.items()},
    }
    for name in makers:
        label, share = "Nothing" if name == "Tracker" else name, seconds[name] / seconds["Tracker"]
        cells = [f"{column[name]:.3f}" for column in columns.values()]
        row(["`Tracker` without", *columns, "Time"], [label, *cells, f"{share:.0%}"])
    for name in ABLATIONS:
        assert any(column[name] < column["Tracker"] - 0.01 for column in columns.values()), name


@pytest.mark.parametrize("pause", [True, False], ids=["paused", "playing"])
def test_painted_out(data, figure, pause):
    found = found_again(data, {"Tracker": tracking.Tracker}, pause)["Tracker"]
    share = np.mean(found[False] + found[True])
    figure(
        "Painted out at frame 10 for 50 frames, then pasted elsewhere: visible with overlap over "
        f"0.3 within 10 frames. The video {'waits' if pause else 'plays on'} meanwhile",
        f"{share:.0%} (held out: {np.mean(found[True]):.0%})",
        "at least 85%",
        share >= 0.85,
    )


@pytest.mark.parametrize("kind", [tracking.ColorTracker, tracking.Tracker])
def test_generated_scenes(kind, figure):
    seen, found = np.array([hide_and_return(kind, seed) for seed in range(100)]).T
    share = ((seen == 0) & (found == 1)).mean()
    figure(
        f"`{kind.__name__}`, 100 generated scenes: lost in all 50 hidden frames, found within 10",
        f"{share:.0%}",
        "at least 95%",
        share >= 0.95,
    )

    scene = BoxScene(100, hidden=range(60, 70), rng=0)
    frames = list(scene)
    tracker, used = kind(frames[0], scene.boxes[0], rng=0), []
    tracemalloc.start()
    for _ in range(50):
        for frame in frames + frames[::-1]:
            tracker.update(frame)
        used.append(tracemalloc.get_traced_memory()[0] / 2**20)
    tracemalloc.stop()
    growth = f"{used[4]:.2f} MiB, then {used[-1]:.2f} MiB"
    what = f"`{kind.__name__}`: memory held after 1,000 and 10,000 frames"
    figure(what, growth, "flat", used[-1] < used[4] + 0.5)
