"""The scene model and its tracker, on detections with known truth."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest

from bayestrack import clauses, plot
from bayestrack.scene import CameraView, Detection, Fixture, SceneTracker, model_text
from tests.scene import stories
from tests.scene.stories import BOX, CUBE, CUP, DT, FLUTE, TABLE, TOP, VIEW


def tracker_after(detections, steps=2, n_particles=500, **options):
    tracker = SceneTracker([TABLE], n_particles=n_particles, rng=0, **options)
    for _ in range(steps):
        tracker.update(detections, DT)
    return tracker


def chance(tracker, query):
    return tracker.probability(query).value


CUP_ON_TABLE = Detection((0, 0, TOP + 0.05), CUP, "cup", "red", "cup")


@pytest.mark.parametrize(("tracked", "twin_hidden"), [(True, False), (True, True), (False, False)])
def test_a_cube_follows_its_box_and_is_known_when_it_comes_out(tracked, twin_hidden):
    tracker = SceneTracker([TABLE], n_particles=300, rng=0)
    story = stories.cube_in_box(stories.detector(0, tracked=tracked), twin_hidden)
    for frame, (seen, box) in enumerate(story):
        identities = tracker.update(seen, DT, VIEW)
        if frame in (50, 80, 129):
            cube = tracker.objects()["cube1"]
            assert not cube.visible
            assert cube.weights @ (np.abs(cube.cloud - box) < np.divide(BOX, 2)).all(axis=1) > 0.8
            assert chance(tracker, "inside(cube1, box1):t") > 0.9
        if frame >= 130:
            assert identities[-1].probabilities["cube1"] > 0.9
    assert list(tracker.objects()) == ["box1", "cube1", "cube2"]


def test_a_flute_goes_from_table_to_falling_to_floor():
    tracker = SceneTracker([TABLE], n_particles=300, rng=0)
    likeliest = []
    for seen in stories.flute_off_the_table(stories.detector(0)):
        tracker.update(seen, DT, stories.NARROW_VIEW)
        support = str(next(iter(tracker.answers("support(flute1):t ~= S"))))
        if len(seen) == 1 and support not in likeliest[-1:]:
            likeliest.append(support)
    assert likeliest == ["on(table)", "falling", "on(floor)"]
    assert np.median(tracker.objects()["flute1"].cloud[:, 2]) == pytest.approx(0.1, abs=0.02)


def test_a_fall_follows_gravity_and_ends_on_what_is_below():
    tracker = SceneTracker([TABLE], rng=0)
    box = Detection((0, 0, TOP + 0.06), BOX, "crate", track="crate")
    for step in range(12):
        height = 3 - 0.5 * 9.81 * (step * DT) ** 2
        tracker.update([box, Detection((0, 0, height), 0.04, "ball", track=1, noise=0.002)], DT)
    speed = -tracker.belief.expectation("W", "vel(ball1):t ~= (_,_,W)").value
    ahead = tracker.predict(0.2)["ball1"].cloud[:, 2]
    assert np.median(ahead) == pytest.approx(height - 0.2 * speed - 0.5 * 9.81 * 0.04, abs=0.01)
    for _ in range(30):
        tracker.update([box], DT)
    assert chance(tracker, "on(ball1, crate1):t") > 0.3
    assert chance(tracker, "on(ball1, crate1):t ; on(ball1, table):t") > 0.85


def test_only_an_object_on_a_box_falls_into_it_at_the_papers_rate():
    box = Detection((0, 0, TOP + 0.06), BOX, "box", track="box")
    above = Detection((0, 0, TOP + 0.14), CUBE, "cube", track=1)
    beside = Detection((0.13, 0, TOP + 0.02), CUBE, "die", track=2)
    tracker = tracker_after([box, above, beside], n_particles=4000)
    for step in (1, 2):
        tracker.update([box], DT)
        assert chance(tracker, "inside(cube1, box1):t") == pytest.approx(1 - 0.7**step, abs=0.035)
    assert chance(tracker, "inside(die1, _):t") == 0


def test_contents_go_along_when_a_hidden_box_turns_up_elsewhere():
    def crate(x, track):
        return Detection((x, 0, TOP + 0.1), (0.3, 0.3, 0.2), "box", "brown", track)

    small = Detection((-0.2, 0, TOP + 0.04), (0.1, 0.1, 0.08), "box", "white", 1)
    cube = Detection((-0.2, 0, TOP + 0.02), CUBE, "cube", track=2)
    tracker = tracker_after([crate(-0.2, "a"), small, cube])
    tracker.update([], DT)
    assert tracker.update([crate(0.2, "b")], DT)[0].name == "box1"
    assert chance(tracker, "inside(cube1, box1):t, inside(cube1, box2):t") > 0.95
    assert tracker.objects()["cube1"].position[0] == pytest.approx(0.2, abs=0.03)


def test_a_reappearance_between_twins_is_ambiguous_and_another_color_is_new():
    twins = [Detection((x, 0, TOP + 0.02), CUBE, "cube", "green", x) for x in (-0.1, 0.1)]
    tracker = tracker_after(twins, n_particles=2000)
    tracker.update([], DT)
    between = Detection((0, 0, TOP + 0.02), CUBE, "cube", "green", "a")
    red = Detection((0, 0.1, TOP + 0.02), CUBE, "cube", "red", "b")
    first, second = tracker.update([between, red], DT)
    assert first.probabilities["cube1"] == pytest.approx(0.5, abs=0.06)
    assert first.probabilities["cube2"] == pytest.approx(0.5, abs=0.06)
    assert second.new > 0.99
    # The other twin, seen where it was, settles which one moved.
    assert tracker.update([between, red, twins[0]], DT)[0].probabilities["cube2"] > 0.95


@pytest.mark.parametrize(
    ("view", "screened", "stays"),
    [
        (VIEW, False, False),
        (VIEW, True, True),
        (None, False, True),
        (stories.look((0, -1, 1), (3, -1, 1)), False, True),
    ],
    ids=["in sight", "behind a screen", "no view", "looking away"],
)
def test_a_missed_detection_is_evidence_only_where_the_object_would_be_seen(view, screened, stays):
    tracker = tracker_after([CUP_ON_TABLE])
    screen = [Detection((0, -0.15, TOP + 0.2), (0.4, 0.05, 0.4), "book", track=0)] * screened
    for _ in range(50):
        tracker.update(screen, 0.1, view)
    in_place = chance(tracker, "pos(cup1):t ~= (X,Y,_), X*X + Y*Y < 0.01")
    assert in_place > 0.9 if stays else in_place < 0.1


def test_a_false_detection_fades():
    tracker = tracker_after([CUP_ON_TABLE], steps=1, n_particles=2000)
    for _ in range(40):
        tracker.update([], 0.1, VIEW)
    assert chance(tracker, "object(cup1):t") < 0.2


def test_which_red_objects_are_near_a_glass():
    tracker = tracker_after(
        [
            CUP_ON_TABLE,
            Detection((0.1, 0, TOP + 0.1), FLUTE, "glass"),
            Detection((0.5, 0, TOP + 0.02), CUBE, "Red cube's lid", "red"),
        ]
    )
    assert list(tracker.answers("color(X, red), near(X, _G):t, type(_G, glass)")) == ["cup1"]
    assert list(tracker.answers("right(X, glass1):t, on(X, table):t")) == ["Red cube's lid1"]
    glass = tracker.objects()["glass1"]
    assert (glass.color, glass.visible, glass.cloud.shape[1]) == (None, True, 3)
    np.testing.assert_allclose(glass.size, FLUTE)
    np.testing.assert_allclose(glass.cloud.std(axis=0), 0.01, rtol=0.15)


def test_the_physics_can_be_changed_in_a_copy_of_the_model(tmp_path):
    path = tmp_path / "sticky.pl"
    path.write_text(model_text().replace("falls_in(0.3)", "falls_in(0)"))
    box = Detection((0, 0, TOP + 0.06), BOX, "box", track="box")
    tracker = tracker_after([box, Detection((0, 0, TOP + 0.14), CUBE, "cube")], model=path)
    tracker.update([box], DT)
    assert chance(tracker, "inside(cube1, box1):t") == 0
    path.write_text(model_text().replace("gravity(G)", "gravty(G)"))
    with pytest.raises(clauses.ClauseError, match=r"sticky.pl:\d+:\d+: .* gravity/1"):
        SceneTracker(model=path)


def test_pickling_predicting_and_failing_change_nothing():
    frames = list(stories.five_objects(stories.detector(0), hidden=2, frames=16))
    tracker = SceneTracker([TABLE], n_particles=100, rng=0)
    for seen in frames[:12]:
        tracker.update(seen, DT, VIEW)
    twin = pickle.loads(pickle.dumps(tracker))
    tracker.predict(1)
    with pytest.raises(ValueError, match="dt"):
        tracker.update([CUP_ON_TABLE], -1)
    for seen in frames[12:]:
        assert tracker.update(seen, DT, VIEW) == twin.update(seen, DT, VIEW)
    np.testing.assert_array_equal(tracker.objects()["flute1"].cloud, twin.objects()["flute1"].cloud)


def test_any_jumble_of_detections_leaves_a_proper_belief():
    rng = np.random.default_rng(0)
    tracker = SceneTracker([TABLE], n_particles=50, rng=0)
    for _ in range(30):
        seen = [
            Detection(rng.normal((0, 0, TOP), 0.04), rng.uniform(0.002, 0.2, 3), kind, track=track)
            for track, kind in enumerate(["box", "box", "card", "card"])
            if rng.random() < 0.6
        ]
        for identity in tracker.update(seen, rng.choice([0, DT, 5]), VIEW):
            assert sum(identity.probabilities.values()) == pytest.approx(1, abs=1e-4)
        assert all(np.isfinite(thing.cloud).all() for thing in tracker.objects().values())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Detection((0, 0), 1), ValueError, "three finite"),
        (lambda: Detection((0, 0, np.nan), 1), ValueError, "three finite"),
        (lambda: Detection((0, 0, 0), (1, 1, 0)), ValueError, "positive"),
        (lambda: Detection((0, 0, 0), 1, noise=0), ValueError, "noise"),
        (lambda: Detection((0, 0, 0), 1, color=(1, 0, 0)), TypeError, "color must be a name"),
        (lambda: CameraView(np.eye(3), 2 * np.eye(4), (9, 9)), ValueError, "not rigid"),
        (lambda: CameraView(VIEW.camera_matrix, np.eye(4), (9, 9, 3)), ValueError, "width, height"),
        (lambda: SceneTracker([Fixture("floor", (0, 0, 0), 1)]), ValueError, "name of its own"),
        (lambda: SceneTracker(TABLE), TypeError, "list of Fixture"),
        (lambda: SceneTracker(floor=np.inf), ValueError, "finite"),
        (lambda: SceneTracker().update([CUP_ON_TABLE] * 2, DT), ValueError, "same track"),
        (lambda: SceneTracker().update([Detection((0, 0, 0), 1)] * 99, DT), ValueError, "limit"),
        (lambda: SceneTracker().update([], DT, np.eye(4)), TypeError, "CameraView"),
        (lambda: plot.scene_clouds({}, axes="z"), ValueError, "axes"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_plot_has_a_cloud_for_each_object():
    tracker = tracker_after([CUP_ON_TABLE, Detection((0.3, 0, TOP + 0.02), CUBE, "$a$")])
    tracker.update([CUP_ON_TABLE], DT)
    ax = plot.scene_clouds(tracker.objects(), tracker.fixtures)
    ax.figure.canvas.draw()
    assert ax.get_legend_handles_labels()[1] == [r"\$a\$1 (hidden)", "cup1"]
    np.testing.assert_allclose(ax.collections[1].get_offsets().mean(axis=0), (0, 0.77), atol=0.005)
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.patches)) == ("x (m)", "z (m)", 2)
    plt.close(ax.figure)
