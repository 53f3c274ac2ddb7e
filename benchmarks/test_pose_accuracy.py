"""The accuracy of pose tracking: from the first pose, never reset, with one set of defaults."""

from collections import Counter
from itertools import compress

import numpy as np
import pytest

from bayestrack import io, simulation
from tests.pose import stress
from tests.pose.scenes import PAPER, VGA, circled, errors, recording, table_1_errors, track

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


@pytest.mark.parametrize("name", PAPER)
def test_table_1(row, data, name):
    rng, mesh, runs = np.random.default_rng(list(PAPER).index(name)), shape(data, name), []
    for start in range(30, 360, 60):
        clip = simulation.orbit(mesh, VGA, start=start, color=rng.uniform(50, 250, 3), rng=rng)
        frames, poses = zip(*clip, strict=True)
        runs.append(table_1_errors(name, mesh, frames, poses))
    worst, edges = np.max(runs, axis=0), table_1_errors(name, mesh, frames, poses, method="edges")
    uneven, runs = np.linspace(0, 200, 200) + 10 * np.sin(np.arange(200) / 20), []
    for start in (0, 90, 180):
        picture, color = stress.scenery(rng)[:480, :640], rng.uniform(50, 250, 3)
        runs.append(table_1_errors(name, mesh, *circled(mesh, start + uneven, picture, color, rng)))
    fixed = np.max(runs, axis=0)
    half = np.divide(PAPER[name], 2)
    met = not (worst > half).any()

    def cells(values, digits):
        return ", ".join(f"{x:.{digits}f}" for x in np.compress(np.isfinite(PAPER[name]), values))

    header = [
        "Table 1 of Nitti et al.: mean error in cm, and in degrees about x, y and z",
        "Paper",
        "Default: the worst of six `simulation.orbit` runs, which start 60° apart",
        "At most half",
        "The worst of three at an uneven pace before a fixed picture, one starting with any "
        "handle hidden",
        "Edges alone: the last orbit",
    ]
    row(
        header,
        [
            name,
            cells(PAPER[name], 1),
            cells(worst, 2),
            "yes" if met else "**no**",
            cells(fixed, 2),
            cells(edges, 2),
        ],
    )
    assert met
    # Nothing in the frames shows the turn of a smooth cup whose handle is hidden.
    assert not (fixed > half)[: 3 if name == "cup" else 4].any()


STRESS = {
    "tumbles": "It tumbles",
    "covered": "A board passes over it",
    "removed": "It is gone for 20 frames",
    "jumps": "It jumps to another place and rotation",
    "cut": "Cuts to other scenes, and to black or white",
    "leaves": "It leaves the frame and returns",
    "look-alike": "While it is gone, another shape of its color comes",
    "twin": "While it is gone, a moving twin stays",
    "box": "From a box whose sides are off by -6 to 18%",
    "cloud": "From a cloud with a deviation of 5 cm",
    "empty box": "From a box with no object in it",
}
KNOWN_WRONG = {"tumbles": 16, "removed": 16, "leaves": 3, "look-alike": 6, "twin": 15}  # frames
HELD_OUT = 100  # the seeds from here on played no part in choosing the defaults


def stress_row(row, label, clips, most_wrong=2):
    counts, clear, reported = Counter(), 0, 0
    for clip in clips:
        verdicts = stress.play(clip)
        counts.update(verdicts)
        clear += sum(clip.clear)
        reported += sum(v != "lost" for v in compress(verdicts, clip.clear))
    header = [
        "Clips of `tests/pose/stress.py`: 13 plain or patterned shapes, in clutter, blur and noise",
        "Frames",
        "Visible and wrong: absent, or off by 5 cm, or by 15° and more than the covariance allows",
        "Off by 15°, as the covariance allows",
        "Visible, of those with the object in plain sight",
    ]
    share = f"{reported / clear:.0%}" if clear else ""
    row(header, [label, *map(str, (counts.total(), counts["wrong"], counts["admitted"])), share])
    assert counts["wrong"] <= most_wrong
    assert reported >= 0.8 * clear  # or saying "lost" would pass


@pytest.mark.parametrize("kind", STRESS)
def test_rendered_stress(row, data, kind):
    seeds = range(HELD_OUT, HELD_OUT + {"box": 39, "cloud": 26}.get(kind, 13))
    clips = (stress.rendered(data, kind, seed) for seed in seeds)
    stress_row(row, STRESS[kind], clips, KNOWN_WRONG.get(kind, 0) + 2)


def test_recorded_stress(row, data):
    seeds = range(HELD_OUT, HELD_OUT + 20)
    clips = (stress.recorded(data, "box", seed) for seed in seeds)
    stress_row(row, "ViSP's cube and castle, from such a box", clips)
    clips = (stress.recorded(data, k, seed) for k in stress.RECORDED[1:] for seed in seeds[:6])
    stress_row(row, "The same, painted out, covered or cut away from", clips)
