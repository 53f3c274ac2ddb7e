"""The speed of the scene's filter."""

import pickle

import pytest

from bayestrack.scene import SceneTracker
from tests.scene import stories
from tests.scene.stories import DT, TABLE, VIEW

WARM, TIMED = 10, 20


def warmed(tracked, hidden, n_particles=1000):
    frames = list(stories.five_objects(stories.detector(0, tracked=tracked), hidden, WARM + TIMED))
    tracker = SceneTracker([TABLE], n_particles=n_particles, rng=0)
    for seen in frames[:WARM]:
        tracker.update(seen, DT, VIEW)
    return tracker, frames[WARM:]


@pytest.mark.parametrize(
    ("tracked", "hidden", "n_particles"),
    [(True, 0, 1000), (True, 2, 1000), (True, 5, 1000), (False, 2, 1000), (True, 2, 10_000)],
)
def test_update(benchmark, figure, tracked, hidden, n_particles):
    tracker, frames = warmed(tracked, hidden, n_particles)
    saved = pickle.dumps(tracker)
    benchmark.pedantic(
        lambda fresh: [fresh.update(seen, DT, VIEW) for seen in frames],
        setup=lambda: ((pickle.loads(saved),), {}),
        rounds=3,
    )
    rate = TIMED / benchmark.stats.stats.min
    is_target = n_particles == 1000
    figure(
        f"`SceneTracker.update` with a view: 5 objects, {hidden} hidden, "
        f"{n_particles:,} particles, {'with' if tracked else 'without'} tracks",
        f"{rate:.0f} steps a second",
        "at least 30" if is_target else "",
        rate >= 30 if is_target else None,
    )


@pytest.mark.parametrize(
    ("what", "ask"),
    [
        ("`objects()`", lambda tracker: tracker.objects()),
        ("`predict(dt)`", lambda tracker: tracker.predict(DT)),
        ("`answers` of `near(A, B):t`", lambda tracker: tracker.answers("near(A, B):t")),
    ],
)
def test_queries(race, what, ask):
    tracker, frames = warmed(True, 2)
    for seen in frames:
        tracker.update(seen, DT, VIEW)
    race(f"{what}: 5 objects, 1,000 particles", lambda: ask(tracker))
