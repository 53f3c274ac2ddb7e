"""The paper's ground experiment on a generated scene: frames as in fig. 9, and fig. 10."""

import matplotlib.pyplot as plt

from bayestrack import plot, tracking
from bayestrack.simulation import BoxScene

HIDDEN = range(111, 161)
SHOWN = 40, 135, 163, 400

scene = BoxScene(484, hidden=HIDDEN, rng=2)
tracker = tracking.ColorTracker(scene.frame(0), scene.boxes[0], rng=0)
figure, axes = plt.subplot_mosaic(
    [SHOWN, ["weight"] * 4, ["quality"] * 4], figsize=(10, 6.4), layout="constrained"
)

estimates, largest = [tracker.estimate], [tracker.max_weight]
for index in range(1, len(scene)):
    frame = scene.frame(index)
    estimates.append(tracker.update(frame))
    largest.append(tracker.max_weight)
    if index in SHOWN:
        axes[index].imshow(plot.draw_estimate(frame, estimates[-1], tracker.particles))
        axes[index].set(title=f"Frame {index}", xticks=[], yticks=[])

axes["weight"].plot(largest)
axes["weight"].set(xlabel="Frame", ylabel="Largest weight", yscale="log")
plot.track_quality(estimates, scene.boxes, ax=axes["quality"])
figure.savefig("track_color.jpg", dpi=90)
score = tracking.score([estimate.box for estimate in estimates], scene.boxes)
print(f"Success AUC {score.auc:.3f}; wrote track_color.jpg")
