"""The scene's filter on generated detections with 5 mm of noise, over several seeds."""

import numpy as np
import pytest

from bayestrack.scene import SceneTracker
from tests.scene import stories
from tests.scene.stories import BOX, DT, TABLE, VIEW

SEEDS = range(10)


@pytest.mark.parametrize(("tracked", "twin_hidden"), [(True, False), (True, True), (False, False)])
def test_cube_in_a_moved_box(figure, tracked, twin_hidden):
    within, same = [], []
    for seed in SEEDS:
        tracker = SceneTracker([TABLE], rng=seed)
        story = stories.cube_in_box(stories.detector(seed, tracked=tracked), twin_hidden)
        for frame, (seen, box) in enumerate(story):
            identities = tracker.update(seen, DT, VIEW)
            if frame == 129:
                cube = tracker.objects()["cube1"]
                within.append(
                    cube.weights @ (abs(cube.cloud - box) < np.divide(BOX, 2)).all(axis=1)
                )
            if frame == 130:
                same.append(identities[-1].probabilities.get("cube1", 0))
                break
    figure(
        f"A cube drops into a box, which moves 0.6 m; a {'hidden' if twin_hidden else 'visible'} "
        f"twin; detections {'with' if tracked else 'without'} tracks; worst of 10 seeds",
        f"{min(within):.0%} of the cloud in the box; P(same cube) = {min(same):.3f}",
        "over 0.9",
        min(same) > 0.9 and min(within) > 0.8,
    )


def test_flute_off_the_table(figure):
    peaks, in_order = [], 0
    for seed in SEEDS:
        tracker = SceneTracker([TABLE], rng=seed)
        chances = []
        for seen in stories.flute_off_the_table(stories.detector(seed)):
            tracker.update(seen, DT, stories.NARROW_VIEW)
            if len(seen) == 1:
                goals = ("on(flute1, table):t", "falling(flute1):t", "on(flute1, floor):t")
                chances.append([tracker.probability(goal).value for goal in goals])
        likeliest = np.argmax(chances, axis=1)
        in_order += bool(set(likeliest) == {0, 1, 2} and (np.diff(likeliest) >= 0).all())
        peaks.append(np.max(chances, axis=0))
    table, falling, floor = np.mean(peaks, axis=0)
    figure(
        "A flute slides out of view at 0.3 m/s, shortly before the table's edge; 10 seeds",
        f"table, falling, floor in {in_order} of 10; "
        f"mean peaks {table:.2f}, {falling:.2f}, {floor:.2f}",
        "in that order",
        in_order == len(SEEDS),
    )
