import pandas as pd

from bayestrack.simulation import simulate_room
from tests.occupancy.cluster import session


def prepare(stack, request):
    """The page's `getOrCreate` finds the tests' session."""
    logs = {room: simulate_room(2, seats=12, rng=room).iloc[::15] for room in range(2)}
    pd.concat(logs, names=["room"]).reset_index().to_parquet(
        "rooms.parquet", coerce_timestamps="us"
    )
    session()
