"""The accuracy of pose tracking: from the first pose, never reset, with one set of defaults."""

import numpy as np
import pytest

from bayestrack import io, simulation
from bayestrack.pose import PoseTracker
from tests.pose.scenes import PAPER, VGA, errors, image_box, recording, table_1_errors, track

WITHIN = "frames within 5 cm and 5°"


def shape(data, name):
    if name in ("mug", "bowl"):
        return io.read_mesh(data / "pose" / "meshes" / name / "textured.obj")
    return getattr(simulation, f"{name}_mesh")()


def recorded_errors(clip, first=0, step=1, **options):
    frames, poses = clip.frames[first::step], clip.poses[first::step]
    return errors(track(frames, poses[0], clip.mesh, clip.matrix, **options), poses[1:], clip.mesh)


def summary(error):
    millimetres, degrees = 1000 * np.median(error.distance), np.median(error.degrees)
    return f"{error.success.mean():.0%}; {millimetres:.1f} mm, {degrees:.2f}°"


def test_castle(figure, data):
    castle = recording(data, "castle")
    error = recorded_errors(castle)
    met = (
        error.success.all()
        and np.median(error.distance) <= 0.002
        and np.median(error.degrees) <= 1.3
    )
    figure(
        f"ViSP's rendered castle: {WITHIN}; median errors", summary(error), "100%; 2 mm, 1.3°", met
    )
    figure('The same with `method="edges"`', summary(recorded_errors(castle, method="edges")))


def test_cube(figure, data):
    cube = recording(data, "cube")
    error = recorded_errors(cube)
    what = f"ViSP's real cube, with poses good to about 10 mm and 3°: {WITHIN}; median errors"
    figure(what, summary(error), "95%", error.success.mean() >= 0.95)
    figure('The same with `method="edges"`', summary(recorded_errors(cube, method="edges")))
    worst = min(recorded_errors(cube, first, 4).success.mean() for first in range(4))
    figure(
        f"The cube's every fourth frame, the worst of four phases: {WITHIN}",
        f"{worst:.0%}",
        "85%",
        worst >= 0.85,
    )


def table_1_row(row, label, name, mesh, starts):
    rng, runs = np.random.default_rng(list(PAPER).index(name)), []
    for start in starts:
        clip = simulation.orbit(mesh, VGA, start=start, color=rng.uniform(50, 250, 3), rng=rng)
        frames, poses = zip(*clip, strict=True)
        runs.append(table_1_errors(name, mesh, frames, poses))
    worst, edges = np.max(runs, axis=0), table_1_errors(name, mesh, frames, poses, method="edges")
    met = not (worst > np.divide(PAPER[name], 2)).any()

    def cells(values, digits):
        return ", ".join(f"{x:.{digits}f}" for x in np.compress(np.isfinite(PAPER[name]), values))

    header = [
        "Table 1 of Nitti et al.: mean error in cm, and in degrees about x, y and z",
        "Paper",
        "Default: the worst of three `simulation.orbit` runs",
        "At most half",
        "Edges alone: the last run",
    ]
    row(
        header,
        [
            label,
            cells(PAPER[name], 1),
            cells(worst, 2),
            "yes" if met else "**no**",
            cells(edges, 2),
        ],
    )
    return met


@pytest.mark.parametrize("name", PAPER)
def test_table_1(row, data, name):
    label = name + (", starting with the handle in view" if name in ("mug", "cup") else "")
    assert table_1_row(row, label, name, shape(data, name), starts=(-90, 0, 90))


@pytest.mark.xfail(reason="the turn cannot be seen until the handle shows")
@pytest.mark.parametrize("name", ["mug", "cup"])
def test_table_1_from_behind(row, data, name):
    label = f"{name}, starting with the handle hidden"
    assert table_1_row(row, label, name, shape(data, name), starts=(150, 180, 210))


def test_starts(figure, data):
    rng, found = np.random.default_rng(0), {"box": [], "positions": []}
    for name in PAPER:
        mesh = shape(data, name)
        for frame, pose in simulation.orbit(mesh, VGA, n_frames=6, degrees=300, rng=rng):
            box = image_box(mesh, pose, VGA)
            low, high = rng.uniform(-0.05, 0.15, (2, 2)) * box[2:]
            centre = pose[:3] @ np.append(mesh.centre, 1) + rng.normal(0, 0.015, 3)
            hints = {
                "box": box + np.append(-low, low + high),
                "positions": rng.normal(centre, 0.04, (300, 3)),
            }
            for kind, hint in hints.items():
                start = PoseTracker(frame, mesh=mesh, camera_matrix=VGA, **{kind: hint}).estimate
                found[kind] += list(errors([start], [pose], mesh, symmetric=True).success)
    sources = {
        "box": "a box whose sides are off by -5 to 15%",
        "positions": "a cloud with a deviation of 4 cm",
    }
    for kind, hits in found.items():
        what = (
            f"First poses within 5 cm and 5° of tilt, for Table 1's objects, from {sources[kind]}"
        )
        figure(what, f"{sum(hits)} of {len(hits)}")
