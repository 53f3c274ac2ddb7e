"""The stories of figure 2 in Nitti et al., from rendered frames."""

import numpy as np

from tests.scene.frame_story import STATES, TYPES, play


def test_tabletop(figure):
    runs = [play(seed) for seed in range(10, 15)]
    types = [
        s.type == kind
        for run in runs
        for s, kind in zip(run.introduced, TYPES.values(), strict=True)
    ]
    figure(
        "Five runs of `simulation.Tabletop`, from frames: boxes given the right mesh of five",
        f"{sum(types)} of {len(types)}",
    )
    errors = 1000 * np.concatenate([run.errors for run in runs])
    figure(
        "Position error of the objects seen in them: median; largest",
        f"{np.median(errors):.1f} mm; {errors.max():.0f} mm",
    )
    in_box, same = min(run.in_box for run in runs), min(run.same_cube for run in runs)
    figure(
        "Least share of the hidden cube's cloud in the moving box",
        f"{in_box:.2f}",
        "follows the box",
        in_box > 0.9,
    )
    figure(
        "Least probability that the cube that comes out is the same, with a twin in sight",
        f"{same:.2f}",
        "over 0.9",
        same > 0.9,
    )
    peaks = np.min([run.flute.max(axis=0) for run in runs], axis=0)
    in_order = sum(run.flute_states == STATES for run in runs)
    figure(
        "Runs in which the unseen flute's likeliest state goes from table to falling to floor, and "
        "no other way; the least peak probability of each",
        f"{in_order} of {len(runs)}; " + ", ".join(f"{peak:.2f}" for peak in peaks),
        "all",
        in_order == len(runs),
    )
