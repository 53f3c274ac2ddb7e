"""Runs on the simulated rig that the tests and the benchmarks share."""

import gc
import math
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from bayestrack.follow import Follower
from bayestrack.simulation import PanTiltRig
from bayestrack.tracking import Estimate


def true_tracker(rig, motions=None):
    """A tracker that reads the rig's truth, for tests of the control alone."""

    def update(frame, camera_motion=None):
        if motions is not None:
            motions.append(camera_motion)
        x, y, width, height = rig.truth.box
        rows, columns = frame.shape[:2]
        seen = 0 < x + width / 2 < columns and 0 < y + height / 2 < rows and rig.truth.hidden < 0.5
        return Estimate(rig.truth.box, float(seen), seen)

    return lambda frame, box, rng: SimpleNamespace(update=update)


def fly(rig, duration, *, gyro=True, seed=0, each=None, **settings):
    """Follow the rig's target. Returns the log and each frame's truth, with errors in degrees."""
    truths = []

    def record(step):
        truths.append(rig.truth)
        if each:
            each(step)

    follower = Follower(rig.camera, rig.ptu, rig.gyro if gyro else None, rng=seed, **settings)
    log = follower.run(rig.box, duration=duration, on_frame=record)
    error = np.degrees([truth.error for truth in truths])
    return SimpleNamespace(
        log=log,
        time=np.array([truth.time for truth in truths]),
        error=error,
        off=np.hypot(*error.T),
        rms=math.sqrt(np.mean(np.sum(error**2, axis=1))),
        box=np.array([truth.box for truth in truths]),
        in_view=np.array([truth.in_view for truth in truths]),
        hidden=np.array([truth.hidden for truth in truths]),
    )


def memory_in_use(rig, frames):
    """The traced bytes at these frames of a run with the default settings, and its log."""
    used = []

    def measure(step):
        if step.frame in frames:
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
        if step.frame == frames[-1]:
            follower.stop()

    follower = Follower(rig.camera, rig.ptu, rig.gyro, rng=0)
    follower.run(rig.box, duration=0.1)
    tracemalloc.start()
    try:
        return used, follower.run(rig.truth.box, on_frame=measure)
    finally:
        tracemalloc.stop()


def stamped_on_arrival(rig):
    """Make the camera hide its delay, as a network stream does."""
    read = rig.camera.read
    rig.camera.read = lambda timeout: replace(read(timeout), time=rig.clock.now())
    return rig


def yawing(peak, seed=0, **settings):
    """The vehicle's yaw rate is a 1 Hz sine with this peak, in deg/s."""
    swing = math.radians(peak) / math.tau
    return PanTiltRig(
        attitude=lambda t: (0, 0, swing * (1 - math.cos(math.tau * t))), rng=seed, **settings
    )


def passing(seed=0, **settings):
    """The target passes at 11 m/s, 10 m away. It starts 22 m before that point: run for 4 s."""
    return PanTiltRig(
        lambda t: (10, 11 * t - 22, 0), position=(math.atan2(-22, 10), 0), rng=seed, **settings
    )


def in_middle_third(run):
    centre = run.box[:, :2] + run.box[:, 2:] / 2
    return bool(np.all(np.abs(centre / (320, 240) - 0.5) < 1 / 6))


def cruising(seed=0, duration=600):
    """A target that wanders 8 to 20 m from a vehicle that rocks and turns, and the spans in which
    it is hidden: 1 to 4 s, every 10 to 20 s. It sinks and rises over 0.3 s."""
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, math.tau, 3).tolist()
    starts = np.cumsum(rng.uniform(10, 20, duration // 10)) - 6
    spans = [
        (start, start + rng.uniform(1, 4)) for start in starts.tolist() if start < duration - 8
    ]

    def target(t):
        bearing, distance = 0.8 * math.sin(t / 15), 14 - 6 * math.cos(t / 9 + phases[0])
        return distance * math.cos(bearing), distance * math.sin(bearing), 1 + math.sin(t / 5)

    def attitude(t):
        rock = min(t, 1.0) * 0.15
        roll, pitch = math.sin(2.9 * t + phases[1]), math.sin(2.1 * t + phases[2])
        return rock * roll, rock * pitch, 0.1 * t + 0.4 * (1 - math.cos(2.5 * t))

    def hidden(t):
        return max(min(t - start, end - t) / 0.3 for start, end in spans)

    return PanTiltRig(target, attitude, hidden, rng=seed), spans


def recovery_times(run, spans):
    """Seconds from each return until the tracker sees the target, with its box centred on it."""
    centre = np.c_[run.log["x"] + run.log["width"] / 2, run.log["y"] + run.log["height"] / 2]
    inside = (centre >= run.box[:, :2]) & (centre <= run.box[:, :2] + run.box[:, 2:])
    found = run.time[inside.all(axis=1) & (run.log["visible"] == 1)]
    return [min(found[found >= end], default=math.inf) - end for _, end in spans]
