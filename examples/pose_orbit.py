"""Follow a cup while the camera circles it, and plot the errors."""

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from bayestrack import plot, simulation
from bayestrack.pose import PinholeCamera, PoseTracker

cup = simulation.cup_mesh()
camera = PinholeCamera([[525, 0, 159.5], [0, 525, 119.5], [0, 0, 1]])
clip = simulation.orbit(
    cup, camera.matrix, n_frames=120, degrees=180, size=(320, 240), noise=1, rng=4
)
frames, truth = zip(*clip, strict=True)

tracker = PoseTracker(frames[0], truth[0], mesh=cup, camera=camera, rng=0)
estimates = [tracker.estimate, *map(tracker.update, frames[1:])]

found, truth = np.array([estimate.pose for estimate in estimates]), np.array(truth)
millimetres = 1000 * np.linalg.norm((found - truth)[:, :3, 3], axis=1)
degrees = np.degrees(Rotation.from_matrix(found[:, :3, :3] @ truth[:, :3, :3].mT).magnitude())
print(f"Mean error: {millimetres.mean():.1f} mm and {degrees.mean():.2f} degrees")

figure = Figure(figsize=(8, 4), layout="constrained")
top, bottom = figure.subfigures(2, 1, height_ratios=(1.1, 1))
for ax, index in zip(top.subplots(1, 3), (0, 60, 119), strict=True):
    ax.imshow(plot.draw_pose(frames[index], estimates[index], cup, camera))
    ax.set(title=f"frame {index}", xticks=[], yticks=[])
errors = {"position error (mm)": millimetres, "rotation error (°)": degrees}
for ax, (label, values) in zip(bottom.subplots(1, 2), errors.items(), strict=True):
    ax.plot(values)
    ax.set(xlabel="frame", ylabel=label, ylim=(0, None))
figure.savefig("pose_orbit.png", dpi=100)
