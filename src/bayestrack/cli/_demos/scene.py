"""A cube that rides hidden in a box, and a flute that falls out of sight, from rendered frames."""

from pathlib import Path
from time import perf_counter

import numpy as np
from matplotlib.figure import Figure

from bayestrack import io, plot
from bayestrack.cli._common import progress
from bayestrack.scene import FrameTracker
from bayestrack.simulation import Tabletop

SHOWN = (10, 64, 82, 140)
QUESTIONS = {
    "cube in box": "inside(cube1, box1):t",
    "flute on table": "on(flute1, table):t",
    "falling": "falling(flute1):t",
    "on floor": "on(flute1, floor):t",
}


def run(folder: Path, seed: int) -> None:
    world = Tabletop(seed)
    tracker = FrameTracker(world.meshes, world.camera, world.fixtures, rng=seed)
    first = world.frame(0)
    seen = tuple(tracker.introduce(*first, box) for box in world.boxes().values())
    print("Found in five boxes:", ", ".join(f"{s.identity.name} ({s.color})" for s in seen))

    figure = Figure(figsize=(14, 5.2), layout="compressed")
    panels = dict(zip(SHOWN, figure.subplots(2, len(SHOWN)).T, strict=True))
    rows, seconds = [], []
    with io.write_video(folder / "scene.mp4", rate=1 / world.dt) as write:
        for index, (frame, view) in enumerate(progress(world, "Tracking", len(world))):
            start = perf_counter()
            seen = tracker.update(frame, view, world.dt) if index else seen
            seconds.append(perf_counter() - start)
            for s in seen:
                frame = plot.draw_pose(
                    frame, s.estimate, world.meshes[s.type], world.camera, s.identity.name
                )
            write(frame)
            if index in panels:
                above, below = panels[index]
                above.imshow(frame)
                above.set(title=f"{index * world.dt:.1f} s", xticks=[], yticks=[])
                plot.scene_clouds(tracker.objects(), world.fixtures, ax=below)
                below.set(xlim=(-0.7, 1.1), ylim=(-0.05, 1.3))
                below.legend(loc="lower left", fontsize="x-small", ncols=2, markerscale=2)
                rows.append(
                    [index * world.dt, *(tracker.probability(q).value for q in QUESTIONS.values())]
                )
    figure.savefig(folder / "scene.png")

    for cells in [["seconds", *QUESTIONS], *([f"{value:.2f}" for value in row] for row in rows)]:
        print("".join(f"{cell:>16}" for cell in cells))
    for s in seen:
        if s.type == "cube" and s.pose[2, 3] > 0.85:
            name, chance = s.identity.name, s.identity.probability
            print(f"The cube that came out is {name}, with probability {chance:.2f}")
    print(f"Frame rate: {1 / np.median(seconds):.0f} frames a second at 640x480 (median update)")
