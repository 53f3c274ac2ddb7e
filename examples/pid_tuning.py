"""Tune a PID with a relay experiment, then compare Ziegler and Nichols's rules on a step."""

import matplotlib.pyplot as plt
import numpy as np

from bayestrack.pid import PID, relay_experiment

DT = 0.01


def three_lags():
    """The plant 1 / (s + 1)³, whose ultimate gain is 8 and ultimate period 3.63 s."""
    states = [0.0, 0.0, 0.0]

    def plant(value):
        for index in range(3):
            value = states[index] = states[index] + DT * (value - states[index])
        return value

    return plant


relay = relay_experiment(three_lags(), DT, cycles=2)
print(f"Ultimate gain {relay.ultimate_gain:.2f}, period {relay.ultimate_period:.2f} s")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
left.plot(relay.time, relay.command, "0.6", label="command")
left.plot(relay.time, relay.measurement, label="measurement")
left.set(title="Relay experiment", xlabel="Time (s)", ylabel="Value", ylim=(-1.15, 1.6))
left.legend(loc="upper center", ncols=2, frameon=False)

time = np.arange(0, 20, DT)
for rule in ("pi", "pid"):
    plant, pid, values = three_lags(), PID(*relay.gains(rule), setpoint=1.0, limits=(0, 2)), [0.0]
    for _ in time[1:]:
        values.append(plant(pid.step(values[-1], DT)))
    right.plot(time, values, label=rule)
right.axhline(1.0, color="0.6", linewidth=0.8)
right.set(title="Step, with the output limited to 0-2", xlabel="Time (s)", ylabel="Measurement")
right.legend(title="Rule", frameon=False)
figure.savefig("pid_tuning.png")
