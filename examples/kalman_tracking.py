"""Fit, filter, smooth and forecast a position that is read at irregular times, with a gap."""

import matplotlib.pyplot as plt
import numpy as np

from bayestrack import kalman, plot

rng = np.random.default_rng(4)
times = np.sort(rng.uniform(0, 30, 150))
truth = kalman.simulate(kalman.constant_velocity(0.5, 1.0), len(times), times=times, rng=rng)
y = truth.observations[:, 0].copy()
y[(times > 12) & (times < 17)] = np.nan

model = kalman.fit(kalman.constant_velocity(1.0, 1.0), y, times=times).model
print(f"Process noise {model.transition_cov.item():.2f} (truth 0.5)")
print(f"Sensor noise {model.observation_cov.item():.2f} (truth 1)")

results = {
    "Filtered": kalman.filter(model, y, times=times),
    "Smoothed": kalman.smooth(model, y, times=times),
}
ahead = kalman.forecast(model, y, 30, times=[*times, *np.linspace(30, 33, 30)])
for name, result in results.items():
    error = np.sqrt(np.mean((result.mean[:, 0] - truth.states[:, 0]) ** 2))
    print(f"{name}: position error {error:.2f} m")

figure, axes = plt.subplots(2, figsize=(9, 5.5), sharex=True, layout="constrained")
for component, ax in enumerate(axes):
    known = {"truth": truth.states[:, component], "observations": None if component else y}
    plot.estimate(results["Filtered"], component, times=times, label="Filtered", ax=ax, **known)
    plot.estimate(results["Smoothed"], component, times=times, label="Smoothed", ax=ax)
    plot.estimate(ahead, component, label="Forecast", ax=ax)
axes[0].set(xlabel="", ylabel="Position (m)")
axes[1].set(
    xlabel="Time (s)", ylabel="Velocity (m/s)", ylim=truth.states[:, 1].mean() + np.array([-6, 6])
)
axes[1].get_legend().remove()
figure.savefig("kalman_tracking.png", dpi=100)
