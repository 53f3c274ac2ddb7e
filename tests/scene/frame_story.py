"""`simulation.Tabletop` through a `FrameTracker`, measured against its truth."""

from itertools import groupby
from types import SimpleNamespace

import numpy as np

from bayestrack.scene import FrameTracker
from bayestrack.simulation import Tabletop

TYPES = {"box": "box", "cube": "cube", "twin": "cube", "cup": "cup", "flute": "flute"}
FLUTE = ("on(flute1, table):t", "falling(flute1):t", "on(flute1, floor):t")
STATES = ["table", "falling", "floor"]


def play(seed, name_types=False):
    world = Tabletop(seed)
    tracker = FrameTracker(world.meshes, world.camera, world.fixtures, rng=seed)
    first = world.frame(0)
    introduced = [
        tracker.introduce(*first, box, TYPES[name] if name_types else None)
        for name, box in world.boxes().items()
    ]
    truth_of = {s.identity.name: name for s, name in zip(introduced, TYPES, strict=True)}
    flute, in_box, errors = [], [], []
    for index in range(1, len(world)):
        seen, poses = tracker.update(*world.frame(index), world.dt), world.poses(index)
        for s in seen:
            gap = (s.pose - poses[truth_of[s.identity.name]]) @ np.append(
                world.meshes[s.type].centre, 1
            )
            errors.append(np.linalg.norm(gap))
        if index >= 55:
            flute.append([tracker.probability(query).value for query in FLUTE])
        if index in range(40, 120, 10):
            cube = tracker.objects()["cube1"]
            within = (np.abs(cube.cloud - poses["box"][:3, 3] - [0, 0, 0.06]) < 0.1).all(axis=1)
            in_box.append(0.0 if cube.visible else cube.weights @ within)
    highest = max((s for s in seen if s.type == "cube"), key=lambda s: s.pose[2, 3])
    return SimpleNamespace(
        introduced=introduced,
        errors=np.array(errors),
        in_box=min(in_box),
        same_cube=highest.identity.probabilities.get("cube1", 0.0),
        flute=np.array(flute),
        flute_states=[STATES[index] for index, _ in groupby(np.argmax(flute, axis=1))],
    )
