"""Figure 1 of Chiţu et al.: the two CO₂ filters, on a generated signal."""

import matplotlib.pyplot as plt
import numpy as np

from bayestrack import kalman

minutes = np.arange(100)
level = 420 + 300 * (1 - np.exp(-np.clip(minutes - 20, 0, 45) / 20))
level = 420 + (level - 420) * np.exp(-np.clip(minutes - 65, 0, None) / 25)
readings = level + np.random.default_rng(0).normal(0, 15, len(level))

figure, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
ax.plot(minutes, readings, ".", color="0.45", label="Readings")
for label, cleaned in {
    "Penalised smoother, λ = 0.5": kalman.penalized_smooth(readings, 0.5),
    "Penalised smoother, λ = 10": kalman.penalized_smooth(readings, 10),
    "Kalman filter, q = 1, r = 50": kalman.scalar_filter(readings),
}.items():
    ax.plot(minutes, cleaned, label=label)
    print(f"{label}: error {np.sqrt(np.mean((cleaned - level) ** 2)):.1f} ppm")
ax.set(xlabel="Time (min)", ylabel="CO₂ (ppm)")
ax.legend()
figure.savefig("kalman_co2.png", dpi=100)
