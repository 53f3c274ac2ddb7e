"""Learn a simulated room from two weeks of head counts, and estimate the two days after."""

from bayestrack.occupancy import OccupancyEstimator
from bayestrack.plot import occupancy_log
from bayestrack.simulation import simulate_room

room = simulate_room(16, rng=1).iloc[::2]
past, new = room[:"2025-03-16"], room["2025-03-17":]

estimates = OccupancyEstimator(causal=False, random_state=0).fit(past, past["count"]).estimate(new)
print(f"Mean error: {(estimates['count'] - new['count']).abs().mean():.2f} people")
occupancy_log(new, estimates).savefig("occupancy_room.png", dpi=90)
