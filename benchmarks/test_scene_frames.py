"""The speed of the scene from frames."""

import copy

from bayestrack.scene import FrameTracker
from bayestrack.simulation import Tabletop
from tests.scene.frame_story import TYPES


def test_frame(race):
    world = Tabletop(0)
    first, *frames = (world.frame(index) for index in range(90))
    started = FrameTracker(world.meshes, world.camera, world.fixtures, rng=0)
    for name, box in world.boxes().items():
        started.introduce(*first, box, TYPES[name])

    def run():
        tracker = copy.deepcopy(started)
        for frame in frames:
            tracker.update(*frame, world.dt)

    what = "`FrameTracker.update` at 640x480: 5 objects, 2 going out of sight, 1,000 particles"
    race(what, run, per=len(frames), rounds=2)


def test_introduce(race):
    world = Tabletop(0)
    first, box = world.frame(0), world.boxes()["cup"]
    race(
        "`FrameTracker.introduce`, choosing among 5 meshes",
        lambda: FrameTracker(world.meshes, world.camera, world.fixtures).introduce(*first, box),
        rounds=2,
    )
