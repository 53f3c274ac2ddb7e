from bayestrack.simulation import simulate_room


def prepare(stack, request):
    room = simulate_room(8, rng=0).iloc[::15]
    room[:"2025-03-06"].to_csv("counted.csv")
    room["2025-03-07":].drop(columns="count").to_csv("new.csv")
