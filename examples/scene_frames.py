"""Figure 2 of Nitti et al., from frames: what the camera sees, above what the filter believes."""

from matplotlib.figure import Figure

from bayestrack import plot
from bayestrack.scene import FrameTracker
from bayestrack.simulation import Tabletop

world = Tabletop(rng=1)
tracker = FrameTracker(world.meshes, world.camera, world.fixtures, rng=0)
boxes = world.boxes()
for kind in ("box", "cube", "flute"):
    tracker.introduce(*world.frame(0), boxes[kind], type=kind)

figure = Figure(figsize=(9, 4.7), layout="compressed")
panels = dict(zip((10, 60, 82), figure.subplots(2, 3).T, strict=True))
for index in range(1, 83):
    frame, camera_from_world = world.frame(index)
    tracker.update(frame, camera_from_world, world.dt)
    if index in panels:
        above, below = panels[index]
        above.imshow(frame)
        above.set(title=f"{index * world.dt:.1f} s", xticks=[], yticks=[])
        plot.scene_clouds(tracker.objects(), world.fixtures, ax=below)
        below.set(xlim=(-0.7, 1.0), ylim=(-0.05, 1.2))
figure.savefig("scene_frames.png", dpi=100)

for query in ("inside(cube1, box1):t", "falling(flute1):t"):
    print(f"P({query}) = {tracker.probability(query).value:.2f}")
