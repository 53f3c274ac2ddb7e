"""Small rendered sequences and error measures for the pose tests and benchmarks."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bayestrack import io, simulation
from bayestrack.pose import Mesh, PoseTracker

K = np.array([[400, 0, 159.5], [0, 400, 119.5], [0, 0, 1]])
VGA = np.array([[525, 0, 319.5], [0, 525, 239.5], [0, 0, 1]])

# Table 1 of Nitti et al.: centimetres, then degrees about x, y and z.
PAPER = {
    "mug": (2.8, 3.1, 3.2, 5.6),
    "bowl": (1.8, 2.3, 1.9, np.nan),
    "glass": (2.1, 3.2, 1.5, np.nan),
    "flute": (1.2, 1.2, 1.2, np.nan),
    "cup": (4.1, 4.0, 3.1, 6.5),
}


def placed(position=(0, 0, 0.5), turn=(2.0, 0.5, 0.3), about=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    pose[:3, 3] = position - pose[:3, :3] @ about
    return pose


def bracket():
    """Three bars at right angles: no symmetry, and not convex."""
    bars = [((0.12, 0.03, 0.03), (0, 0, 0)), ((0.03, 0.06, 0.03), (0.045, 0.045, 0))]
    bars.append(((0.03, 0.03, 0.04), (-0.045, 0, 0.03)))
    box = simulation.box_mesh(1.0)
    vertices = np.vstack([box.vertices * size + offset for size, offset in bars])
    return Mesh(vertices, np.vstack([box.faces + 8 * i for i in range(3)]))


def backdrop(size=(320, 240), seed=0):
    patches = np.random.default_rng(seed).uniform(
        40, 170, (size[1] // 16 + 1, size[0] // 16 + 1, 3)
    )
    return ndimage.zoom(patches, (16, 16, 1), order=0)[: size[1], : size[0]]


BACKDROP = backdrop()


def picture(mesh, pose, color=(250, 120, 30), *, others=(), seed=0):
    bodies = [] if pose is None else [simulation.Body(mesh, color, pose)]
    return simulation.render(
        [*bodies, *others],
        K,
        size=(320, 240),
        background=BACKDROP,
        light=(0.5, -0.7, -0.5),
        noise=2,
        rng=seed,
    )


def wander(mesh, n=20):
    """Poses that shift about 4 pixels and turn about 1.5 degrees a frame."""
    return [
        placed(
            (0.05 * np.sin(t / 10), 0.03 * np.sin(t / 7), 0.5 + 0.002 * t),
            (2.0 + 0.015 * t, 0.5 - 0.02 * t, 0.3 + 0.01 * t),
            mesh.centre,
        )
        for t in range(n)
    ]


def circled(mesh, bearings, background, color, rng):
    """Frames and poses from about 0.8 m, before a picture that stays put and so shows no turn."""
    poses, angles = [], np.radians(bearings)
    for angle, sway in zip(angles, np.sin(np.outer(angles, [1.2, 1.5, 1.9])), strict=True):
        away = np.array([np.cos(angle), np.sin(angle), 0.47 + 0.15 * sway[0]]) / 1.1
        pose = simulation.look_at(mesh.centre + (0.8 + 0.18 * sway[1]) * away, mesh.centre)
        poses.append(placed((0.06 * sway[2], 0, 0), (0, 0, 0)) @ pose)
    options = {"background": background, "light": (0.4, -0.5, -0.75), "noise": 3, "rng": rng}
    bodies = (simulation.Body(mesh, color, pose) for pose in poses)
    return [simulation.render([body], VGA, **options) for body in bodies], poses


def film(mesh, poses, **options):
    return [picture(mesh, pose, seed=i, **options) for i, pose in enumerate(poses)]


def image_box(mesh, pose, matrix=K, margin=0.0):
    points = (mesh.vertices @ pose[:3, :3].T + pose[:3, 3]) @ matrix.T
    pixels = points[:, :2] / points[:, 2:]
    size = np.ptp(pixels, axis=0)
    return np.append(pixels.min(axis=0) - margin * size, (1 + 2 * margin) * size)


def track(frames, pose, mesh, matrix=K, **options):
    tracker = PoseTracker(frames[0], pose, mesh=mesh, camera_matrix=matrix, rng=0, **options)
    return [tracker.update(frame) for frame in frames[1:]]


def errors(estimates, truth, mesh, symmetric=False):
    """Distances at the centre of the bounding box, and rotation vectors in the object's axes.

    For an object that is symmetric about z, only the tilt of that axis counts.
    """
    found, truth = np.array([estimate.pose for estimate in estimates]), np.array(truth)
    centre = np.append(mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0), 2) / 2
    turns = truth[:, :3, :3].mT @ found[:, :3, :3]
    vectors = Rotation.from_matrix(turns).as_rotvec()
    if symmetric:
        across = np.cross([0, 0, 1], turns[:, :, 2])
        sine = np.linalg.norm(across, axis=1, keepdims=True)
        vectors = across / sine.clip(1e-12) * np.arctan2(sine, turns[:, 2, 2:])
    distance = np.linalg.norm((found - truth) @ centre, axis=1)
    degrees = np.degrees(np.linalg.norm(vectors, axis=1))
    success = (distance < 0.05) & (degrees < 5)
    return SimpleNamespace(
        distance=distance, degrees=degrees, axes=np.degrees(vectors), success=success
    )


def recording(data, name):
    folder = data / "pose" / name
    return SimpleNamespace(
        frames=[frame.image for frame in io.read_video(folder / "frames")],
        mesh=io.read_mesh(folder / "model.obj"),
        matrix=np.loadtxt(folder / "camera.txt"),
        poses=np.loadtxt(folder / "poses.txt").reshape(-1, 4, 4),
    )


def table_1_errors(name, mesh, frames, poses, **options):
    symmetric = np.isnan(PAPER[name][3])
    error = errors(track(frames, poses[0], mesh, VGA, **options), poses[1:], mesh, symmetric)
    return np.append(100 * error.distance.mean(), np.abs(error.axes).mean(axis=0))
