"""A fox walks behind a hedge. Not seeing it come out is evidence that it is resting there."""

import matplotlib.pyplot as plt
import numpy as np

from bayestrack import clauses

MODEL = """
gait:0 ~ val(walks).
gait:t+1 ~ finite([0.9:walks, 0.1:rests]) := gait:t ~= walks.
gait:t+1 ~ finite([0.2:walks, 0.8:rests]) := gait:t ~= rests.

at:0 ~ uniform(0, 2).
at:t+1 ~ gaussian(X + Dt, 0.1 * Dt) := at:t ~= X, gait:t+1 ~= walks, deltaT(Dt).
at:t+1 ~ val(X) := at:t ~= X.

observation(seen):t+1 ~ val(nothing) := at:t+1 ~= X, X > 4, X < 6.
observation(seen):t+1 ~ gaussian(X, 0.04) := at:t+1 ~= X.
"""
SIGHTINGS = [1.4, 2.0, 2.4, 3.1, 3.5, *["nothing"] * 9, 6.3, 6.7, 7.3]
DT = 0.5

belief = clauses.parse(MODEL).filter(n_particles=20_000, rng=0)
edges = np.linspace(0, 8, 81)
densities, resting = [], []
for seen in SIGHTINGS:
    belief.step({"seen": seen}, dt=DT)
    position, weights = belief.particles("at:t"), belief.weights
    densities.append(np.histogram(position, edges, weights=weights, density=True)[0])
    resting.append(belief.probability("gait:t ~= rests").value)

times = DT * np.arange(1, len(SIGHTINGS) + 1)
figure, (top, bottom) = plt.subplots(
    2, sharex=True, height_ratios=(3, 1), figsize=(7, 4.5), layout="constrained"
)
centres = (edges[:-1] + edges[1:]) / 2
mesh = top.pcolormesh(times, centres, np.transpose(densities), cmap="Blues")
figure.colorbar(mesh, label="Density (1/m)")
top.axhspan(4, 6, color="green", alpha=0.12, label="Hedge")
top.plot(times, [np.nan if seen == "nothing" else seen for seen in SIGHTINGS], "r.", label="Seen")
top.set(ylabel="Position (m)")
top.legend(loc="upper left")
bottom.plot(times, resting, ".-")
bottom.set(xlabel="Time (s)", ylabel="P(resting)", ylim=(0, 1))
figure.savefig("clauses_hedge.png", dpi=100)
print(f"Behind the hedge, the chance that the fox rests rose to {max(resting):.2f}.")
