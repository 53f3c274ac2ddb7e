import pickle

import numpy as np
import PIL.Image
import pytest

from bayestrack import simulation
from bayestrack.pose import Mesh, PinholeCamera
from bayestrack.scene import Fixture, FrameTracker
from bayestrack.scene._color_names import color_name
from tests.pose.scenes import BACKDROP, K, image_box, placed
from tests.scene.frame_story import play

CUBE = simulation.box_mesh(0.06)
TABLE = Fixture("table", (0, 0, 0.68), (1, 1, 0.04))
VIEW = simulation.look_at((0, -0.5, 1.0), (0, 0, 0.7))
LEFT, RIGHT = placed((-0.1, 0, 0.7), (0, 0, 0.5)), placed((0.1, 0, 0.7), (0, 0, 0.4))


def frame(*poses, view=VIEW, mesh=CUBE):
    bodies = [simulation.Body(mesh, (250, 40, 30), pose) for pose in poses]
    return simulation.render(bodies, K, view, size=(320, 240), background=BACKDROP, noise=2, rng=0)


def started(*poses, meshes=None):
    tracker = FrameTracker(meshes or {"cube": CUBE}, K, [TABLE], n_particles=200, rng=0)
    for pose in poses:
        tracker.introduce(frame(*poses), VIEW, image_box(CUBE, VIEW @ pose, margin=0.05))
    return tracker


@pytest.fixture(scope="module")
def story():
    return play(0)


def test_the_best_mesh_is_picked_and_its_color_measured(story):
    found = [f"{s.color} {s.identity.name}" for s in story.introduced]
    assert found == ["brown box1", "green cube1", "green cube2", "red cup1", "blue flute1"]


def test_a_cube_rides_in_a_box_and_comes_out_as_itself(story):
    assert story.in_box > 0.9
    assert story.same_cube > 0.9
    assert np.median(story.errors) < 0.005
    assert story.errors.max() < 0.05


def test_a_flute_goes_from_the_table_through_the_air_to_the_floor(story):
    assert story.flute_states == ["table", "falling", "floor"]
    assert (story.flute.max(axis=0) > 0.5).all()


def test_the_table_tells_a_small_cube_from_a_large_one():
    meshes = {"crate": simulation.box_mesh(0.15), "die": simulation.box_mesh(0.03), "cube": CUBE}
    assert list(started(LEFT, meshes=meshes).answers("on(X, table):t")) == ["cube1"]


def test_a_sudden_known_move_of_the_camera_breaks_no_track():
    tracker, view = started(LEFT, RIGHT), simulation.look_at((0.4, -0.4, 0.9), (0.05, 0, 0.75))
    seen = tracker.update(frame(LEFT, RIGHT, view=view), view, 0.1)
    assert [s.identity.name for s in seen] == ["cube1", "cube2"]
    np.testing.assert_allclose(
        [s.pose[:3] @ [0, 0, 0.03, 1] for s in seen], [[-0.1, 0, 0.73], [0.1, 0, 0.73]], atol=0.01
    )


def test_twins_that_both_vanish_come_back_as_themselves():
    tracker = started(LEFT, RIGHT)
    for _ in range(4):
        assert not tracker.update(frame(), VIEW, 0.03)
    for poses, names in (([RIGHT], {"cube2": 1}), ([LEFT, RIGHT], {"cube1": -1, "cube2": 1})):
        for _ in range(6):
            seen = tracker.update(frame(*poses), VIEW, 0.03)
        assert {s.identity.name: np.sign(s.pose[0, 3]) for s in seen} == names


def test_of_two_trackers_on_one_object_the_later_lets_go():
    tracker = started(LEFT, RIGHT)
    tracker._watchers[1].tracker = pickle.loads(pickle.dumps(tracker._watchers[0].tracker))
    assert [s.identity.name for s in tracker.update(frame(LEFT), VIEW, 0.03)] == ["cube1"]


def test_an_object_may_be_introduced_later_and_a_pickled_tracker_goes_on_alike():
    tracker = started()
    assert tracker.update(frame(LEFT), VIEW, 0) == ()
    tracker.introduce(frame(LEFT), VIEW, image_box(CUBE, VIEW @ LEFT))
    twins = [tracker, pickle.loads(pickle.dumps(tracker))]
    for one in twins:
        for picture in [frame()] * 3 + [frame(LEFT)]:
            one.update(picture, VIEW, 0.1)
    np.testing.assert_array_equal(*(one.objects()["cube1"].cloud for one in twins))


def test_mistakes_are_refused_and_change_nothing():
    tracker, picture, box = started(LEFT), frame(LEFT), image_box(CUBE, VIEW @ LEFT)
    for call, message in [
        (lambda: tracker.introduce(picture, VIEW, box), "followed already"),
        (lambda: tracker.introduce(picture, VIEW, box, "mug"), "no mesh of type"),
        (lambda: tracker.introduce(picture, np.eye(4), box), "give this one to update"),
        (lambda: tracker.introduce(0 * picture, VIEW, box), "none of the meshes"),
        (lambda: tracker.update(picture, VIEW, -1), "dt must"),
        (lambda: tracker.update(picture, K, 0.1), "camera_from_world must be a 4x4"),
        (lambda: tracker.update(picture[:99], VIEW, 0.1), "one size"),
        (
            lambda: started().introduce(picture, VIEW @ placed((0, 0, 1), (0, 0, 0)), box),
            "under the floor",
        ),
        (lambda: FrameTracker([CUBE], K), "dict"),
        (lambda: FrameTracker({"cube": Mesh(1000 * CUBE.vertices, CUBE.faces)}, K), "in metres"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    assert [s.identity.name for s in tracker.update(picture, VIEW, 0.1)] == ["cube1"]


@pytest.mark.parametrize(
    "name", ["red", "orange", "yellow", "green", "cyan", "blue", "purple", "black", "gray", "white"]
)
def test_color_names_agree_with_css(name):
    picture = np.array(PIL.Image.new("RGB", (320, 240), name))
    assert color_name(picture, placed(), CUBE, PinholeCamera(K)) == name
    assert color_name(picture, placed((5, 0, 1)), CUBE, PinholeCamera(K)) is None


def test_demo(cli, tmp_path):
    result = cli("demo", "scene", "-o", tmp_path)
    assert "The cube that came out is cube1" in result.out
    assert {path.name for path in tmp_path.iterdir()} == {"scene.mp4", "scene.png"}
