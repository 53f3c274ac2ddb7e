"""Seeded clips that tempt a tracker into a confident wrong pose, and a judge of its estimates."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from sklearn.datasets import load_sample_images

from bayestrack import io, simulation
from bayestrack.pose import Mesh, PoseTracker
from bayestrack.simulation import Body
from tests.pose.scenes import VGA, bracket, image_box, placed, recording

SHAPES = ("bracket", "cup", "blocks", "glass", "carton", "lump", "open box", "mug")
SHAPES += ("cube", "flute", "cracker_box", "bowl", "tower")
EVENTS = ("tumbles", "covered", "removed", "jumps", "cut", "leaves", "look-alike", "twin")
STARTS = ("box", "cloud", "empty box")
RECORDED = ("box", "painted out", "covered", "cut")


@cache
def shape(data, name, seed=0):
    """A mesh about the middle of its bounding box, in metres."""
    rng = np.random.default_rng(seed)
    if name in ("mug", "bowl", "cracker_box"):
        mesh = io.read_mesh(data / "pose" / "meshes" / name / "textured.obj")
        if name == "cracker_box":
            square = trimesh.bounds.oriented_bounds(mesh.vertices)[0]
            mesh = Mesh(mesh.vertices @ square[:3, :3].T, mesh.faces)
    elif name == "tower":
        mesh = io.read_mesh(data / "pose" / "castle" / "model.obj")
    elif name == "lump":
        ball = trimesh.creation.icosphere(3)
        bumps = np.exp(6 * (ball.vertices @ Rotation.random(5, rng).apply([1, 0, 0]).T - 1))
        size = 1 + bumps @ rng.uniform(-0.4, 1.2, 5)
        mesh = Mesh(ball.vertices * size[:, None] * [0.05, 0.04, 0.03], ball.faces)
    elif name == "blocks":
        box = simulation.box_mesh(1.0)
        parts = [
            box.vertices * rng.permutation([0.11, 0.05, 0.03]) + rng.uniform(-0.02, 0.02, 3)
            for _ in range(3)
        ]
        mesh = Mesh(np.vstack(parts), np.vstack([box.faces + 8 * i for i in range(3)]))
    elif name in ("carton", "open box", "cube"):
        size = 0.07 if name == "cube" else rng.uniform(0.85, 1.15, 3) * [0.14, 0.09, 0.055]
        mesh = simulation.box_mesh(size, open_top=name == "open box")
    else:
        mesh = bracket() if name == "bracket" else getattr(simulation, f"{name}_mesh")()
    return Mesh(mesh.vertices - middle(mesh), mesh.faces)


def middle(mesh):
    return (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2


@cache
def symmetries(mesh):
    """The rotations that put the surface back on itself, to within a tenth of its radius."""
    surface = trimesh.Trimesh(mesh.vertices - middle(mesh), mesh.faces, process=False)
    points = trimesh.sample.sample_surface(surface, 20_000, seed=0)[0]
    about_z = Rotation.from_euler("z", np.arange(3, 360, 3)[:, None], degrees=True)
    tree = KDTree(points)

    def kept(turns):
        gaps = [tree.query(turn.apply(points[:400]))[0].max() for turn in turns]
        return turns[np.less(gaps, 0.1 * mesh.radius)]

    square = kept(Rotation.create_group("O"))
    is_round = len(kept(about_z[::13])) == len(about_z[::13])
    return Rotation.concatenate([square, about_z] if is_round else [square])


def judge(estimate, truth, mesh):
    """One of lost, right, wrong and admitted: turned, but as the covariance allows."""
    if not estimate.visible:
        return "lost"
    if truth is None or np.linalg.norm((estimate.pose - truth) @ [*middle(mesh), 1]) > 0.05:
        return "wrong"
    found, true = Rotation.from_matrix([estimate.pose[:3, :3], truth[:3, :3]])
    errors = (true * symmetries(mesh) * found.inv()).as_rotvec()
    if np.linalg.norm(errors, axis=1).min() < np.radians(15):
        return "right"
    squares = np.vecdot(errors, errors @ np.linalg.inv(estimate.covariance[3:, 3:]))
    return "admitted" if squares.min() < 14.2 else "wrong"  # 99.7% of a Gaussian in 3D


def play(clip, **options):
    """The verdict on each frame."""
    tracker = PoseTracker(
        clip.frames[0], mesh=clip.mesh, camera_matrix=clip.matrix, rng=0, **clip.start, **options
    )
    estimates = [tracker.estimate, *map(tracker.update, clip.frames[1:])]
    return [judge(*pair, clip.mesh) for pair in zip(estimates, clip.poses, strict=True)]


def painted(mesh, rng, textured):
    """The mesh to draw and its colors: plain, or in patches of four colors."""
    color = rng.permutation([rng.uniform(150, 255), rng.uniform(20, 230), rng.uniform(20, 130)])
    if not textured:
        return mesh, color
    if len(mesh.faces) < 5000:
        mesh = Mesh(*trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, 0.008))
    centres = mesh.vertices[mesh.faces].mean(axis=1)
    patches = KDTree(rng.uniform(-1, 1, (400, 3)) * mesh.radius).query(centres)[1]
    palette = np.vstack([color, color, rng.uniform(20, 255, (3, 3))])
    return mesh, palette[rng.integers(5, size=400)][patches]


def scenery(rng):
    """A picture larger than the frame: a photograph, or a table full of scraps and boxes."""
    if rng.random() < 0.5:
        view = simulation.look_at((0.5, 0, 0.6), (0, 0, 0))
        matrix = VGA + np.outer([40, 40, 0], [0, 0, 1])
        return simulation.render(simulation.table_clutter(rng), matrix, view, size=(720, 560))
    photograph = load_sample_images().images[rng.integers(2)][..., rng.permutation(3)]
    return ndimage.zoom(photograph, (1.32, 1.32, 1), order=1)[:, :: rng.choice([-1, 1])]


def path(rng, mesh, n):
    """Smooth motion of up to 5 pixels and 3 degrees a frame, at 70 to 150 pixels across."""
    depth = 525 * mesh.radius / rng.uniform(40, 80)
    waves = np.sin(rng.uniform(0, 7, 6) + np.outer(np.arange(n), rng.uniform(0.03, 0.08, 6)))
    places = depth * ([*rng.uniform(-0.15, 0.15, 2), 1] + waves[:, :3] * [0.1, 0.06, 0.1])
    turns = Rotation.from_rotvec(0.5 * waves[:, 3:]) * Rotation.random(rng=rng)
    return [placed(*pair) for pair in zip(places, turns.as_rotvec(), strict=True)]


def shifted(pose, shift):
    return placed(shift, (0, 0, 0)) @ pose


def rough_box(mesh, pose, matrix, rng):
    box = image_box(mesh, pose, matrix)
    low, high = rng.uniform(-0.06, 0.18, (2, 2)) * box[2:]
    return box + np.append(-low, low + high)


def cover(frames, boxes, rng):
    """A board with straight edges passes over the boxes, and hides all for a while."""
    angle, color = rng.uniform(0, 2 * np.pi), rng.uniform(30, 230, 3)
    rows, columns = np.indices(frames[0].shape[:2])
    grain = 12 * ndimage.gaussian_filter(rng.normal(size=rows.shape), 1.5)[..., None]
    board, shown = (color + grain).clip(0, 255), []
    for frame, box, at in zip(frames, boxes, np.linspace(-2.2, 2.2, len(frames)), strict=True):
        x, y = box[:2] + box[2:] / 2
        along = ((columns - x) * np.cos(angle) + (rows - y) * np.sin(angle)) / box[2:].max()
        hidden = np.abs(along - at) < 0.9
        frame[hidden] = board[hidden]
        shown.append(abs(at) > 1.6)
    return shown


def rendered(data, kind, seed):
    """`poses` is None where the object is gone; `clear` says where all of it is in plain sight."""
    rng = np.random.default_rng([seed, (EVENTS + STARTS).index(kind)])
    name = SHAPES[seed % len(SHAPES)]
    mesh, n = shape(data, name, seed * (name in ("blocks", "lump", "carton", "open box"))), 60
    n = 6 if kind in STARTS else n
    (drawn, colors), poses = painted(mesh, rng, rng.random() < 0.4), path(rng, mesh, n)
    pictures, others, gone = [scenery(rng)] * n, [[] for _ in range(n)], range(15, 35)
    start, clear = {"pose": poses[0]}, np.ones(n, bool)
    if kind in ("box", "empty box"):
        start = {"box": rough_box(mesh, poses[0], VGA, rng)}
        gone = range(n)
    elif kind == "cloud":
        start = {"positions": rng.normal(rng.normal(poses[0][:3, 3], 0.02), 0.05, (300, 3))}
    elif kind == "jumps":
        later = path(rng, mesh, n)
        farther = placed(later[20][:3, 3] * (poses[19][2, 3] / later[20][2, 3] - 1), (0, 0, 0))
        poses[20:] = [farther @ pose for pose in later[20:]]
    elif kind == "leaves":
        away = 0.95 * poses[0][2, 3] * np.sin(np.linspace(0, np.pi, n)) ** 2 * rng.choice([-1, 1])
        poses = [shifted(pose, (x, 0, 0)) for pose, x in zip(poses, away, strict=True)]
        boxes = np.array([image_box(mesh, pose, VGA) for pose in poses])
        clear = (boxes[:, 0] > 0) & (boxes[:, 0] + boxes[:, 2] < 640)
    elif kind == "cut":
        blank = rng.choice([0, 255]) * np.ones_like(pictures[0])
        pictures[15:35] = [scenery(rng)] * 8 + [scenery(rng)] * 8 + [blank] * 4
    elif kind in ("look-alike", "twin"):  # of the same color, it passes by at the side
        other = shape(data, SHAPES[(seed + rng.integers(1, len(SHAPES))) % len(SHAPES)])
        other = Mesh(other.vertices * mesh.radius / other.radius, other.faces)
        body = (drawn, colors) if kind == "twin" else (other, np.reshape(colors, (-1, 3))[0])
        aside = -np.sign(poses[0][0, 3]) * 3.2 * mesh.radius
        for i, turned in enumerate(path(rng, mesh, n)):
            turned[:3, 3] = poses[i][:3, 3] + [aside, 0.04 * (i - 20) * mesh.radius, 0]
            others[i] = [Body(*body, turned)] if kind == "twin" or i > 18 else []
    if kind in ("removed", "cut", "look-alike", "twin", "empty box"):
        poses = [None if i in gone else pose for i, pose in enumerate(poses)]
    light = Rotation.from_rotvec(rng.normal(0, 0.6, 3)).apply([0, -0.5, -1])
    blur, noise, frames = rng.choice([0, 0.7, 1.2]), rng.uniform(1, 5), []
    for i, pose in enumerate(poses):
        x, y = (40 + 39 * np.sin([i / 17, i / 23])).astype(int)
        bodies = others[i] + ([] if pose is None else [Body(drawn, colors, pose)])
        picture = pictures[i][y : y + 480, x : x + 640]
        frames.append(simulation.render(bodies, VGA, background=picture, light=light))
    if kind == "covered":
        clear = cover(frames, [image_box(mesh, pose, VGA) for pose in poses], rng)
    for i, frame in enumerate(frames):
        soft = ndimage.gaussian_filter(frame.astype("f4"), (blur, blur, 0), truncate=2.5)
        soft = soft * (1 + 0.1 * np.sin(i / 9)) + noise * rng.standard_normal(soft.shape, "f4")
        frame[:] = soft.clip(0, 255)
    clear = [seen and pose is not None for seen, pose in zip(clear, poses, strict=True)]
    return SimpleNamespace(
        name=name, mesh=mesh, matrix=VGA, frames=frames, poses=poses, start=start, clear=clear
    )


def recorded(data, kind, seed):
    """A stretch of ViSP's real cube, or of its castle."""
    rng, name = np.random.default_rng([seed, RECORDED.index(kind)]), ("cube", "castle")[seed % 2]
    whole, n = _recording(data, name), 6 if kind == "box" else 36
    first = rng.integers(len(whole.frames) - n)
    frames = [frame.copy() for frame in whole.frames[first : first + n]]
    poses, clear = list(whole.poses[first : first + n]), [True] * n
    start, boxes = {"pose": poses[0]}, [image_box(whole.mesh, p, whole.matrix) for p in poses]
    if kind == "box":
        start = {"box": rough_box(whole.mesh, poses[0], whole.matrix, rng)}
    elif kind == "covered":
        clear = cover(frames, boxes, rng)
    else:
        other = scenery(rng)[:480, :640]
        for i in range(10, 24):
            x, y, width, height = image_box(whole.mesh, poses[i], whole.matrix, 0.1).astype(int)
            patch = np.s_[max(y, 0) : y + height, max(x, 0) : x + width]
            paints = [frames[i][::-1, ::-1][patch], np.median(frames[i], axis=(0, 1)), other[patch]]
            frames[i][patch] = paints[seed // 2 % 3]
            frames[i], poses[i], clear[i] = other if kind == "cut" else frames[i], None, False
    return SimpleNamespace(
        **vars(whole) | {"name": name, "frames": frames, "poses": poses},
        start=start,
        clear=clear,
    )


_recording = cache(recording)
