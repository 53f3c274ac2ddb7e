from bayestrack.simulation import simulate_room


def prepare(stack, request):
    room = simulate_room(2, rng=0).iloc[::10]
    for column, name in {"co2": "CO2", "damper": "damper", "count": "people"}.items():
        room[column].rename("value").to_csv(f"{name}.csv")
    wide = room.rename(columns={"co2": "CO2 wall"}).assign(**{"CO2 door": room["co2"] - 20})
    wide.to_csv("export.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
