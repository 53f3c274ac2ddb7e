"""Figure 2 of Nitti et al.: a cube drops into a box, and a flute slides off the table unseen."""

import matplotlib.pyplot as plt
import numpy as np

from bayestrack import plot
from bayestrack.scene import Detection, Fixture, SceneTracker

DT = 1 / 30
SHOWN = {
    12: "All in view",
    31: "Cube and flute hidden",
    42: "The flute falls",
    70: "The box has moved",
}
rng = np.random.default_rng(0)


def detect(position, size, kind, color):
    return Detection(rng.normal(position, 0.004), size, kind, color, track=kind, noise=0.004)


tracker = SceneTracker([Fixture("table", (0, 0, 0.70), (1.2, 0.8, 0.04))], rng=0)
figure, axes = plt.subplots(2, 2, sharex=True, sharey=True, figsize=(9, 6), layout="constrained")
panels = iter(axes.flat)
for frame in range(max(SHOWN) + 1):
    box, flute = -0.3 + 0.012 * max(frame - 35, 0), 0.25 + 0.35 * DT * frame
    seen = [
        detect((box, 0, 0.78), (0.2, 0.2, 0.12), "box", "brown"),
        detect((-0.52, 0.2, 0.77), (0.08, 0.08, 0.1), "cup", "red"),
    ]
    if frame < 29:
        seen.append(detect((box, 0, 0.86), 0.04, "cube", "green"))
    if flute < 0.5:
        seen.append(detect((flute, 0, 0.82), (0.05, 0.05, 0.2), "flute", "blue"))
    tracker.update(seen, DT)
    if frame in SHOWN:
        ax = plot.scene_clouds(tracker.objects(), tracker.fixtures, ax=next(panels))
        ax.set(title=f"{frame * DT:.1f} s: {SHOWN[frame]}", xlim=(-0.65, 1.05), ylim=(-0.03, 1.05))
        ax.legend(loc="lower left", markerscale=3, fontsize="small")
        ax.label_outer()
        for name in ("cube1", "flute1"):
            answers = tracker.answers(f"support({name}):t ~= S")
            odds = ", ".join(
                f"{support} {estimate.value:.2f}" for support, estimate in answers.items()
            )
            print(f"{frame * DT:.1f} s  {name}: {odds}")
figure.savefig("scene_clouds.png", dpi=90)
