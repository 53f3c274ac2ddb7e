"""`bayestrack pose`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from bayestrack.cli._common import OverwriteOption, SeedOption, announce_compiling, parse_box, tell

COLUMNS = "frame,time,x,y,z,qx,qy,qz,qw,confidence,visible"


def command(
    source: Annotated[
        Path, typer.Argument(metavar="VIDEO_OR_FOLDER", help="A video, or a folder of frames.")
    ],
    mesh: Annotated[Path, typer.Option(help="The object: OBJ, STL, PLY, GLB and others.")],
    camera: Annotated[
        Path, typer.Option(help="A 3x3 matrix as text, or a calibration from OpenCV or ROS.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file of poses.")],
    start: Annotated[
        Path | None, typer.Option(help="The first pose: a 4x4 camera-from-object matrix as text.")
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,W,H",
            help="A rough box around the object, in place of --start. Default: draw one.",
        ),
    ] = None,
    video: Annotated[Path | None, typer.Option(help="An MP4 with the pose drawn on it.")] = None,
    method: Annotated[
        Literal["combined", "edges"],
        typer.Option(help="Color, edges and texture; or the edges alone, as in Nitti et al."),
    ] = "combined",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Track the 3D pose of a known object through a video."""
    from scipy.spatial.transform import Rotation

    from bayestrack import io, plot
    from bayestrack.cli._track_loop import each_frame
    from bayestrack.pose import PoseTracker

    if start is not None and box is not None:
        raise ValueError("give --start or --box, not both")
    io.check_outputs([output, video], overwrite=overwrite, inputs=[source, mesh, camera, start])
    clip, shape, lens = io.read_video(source), io.read_mesh(mesh), io.read_camera(camera)
    pose = None if start is None else io.read_pose(start)
    first, around = next(iter(clip)).image, None if box is None else parse_box(box)
    if pose is None and around is None:
        try:
            around = plot.select_box(first)
        except ValueError as error:
            raise ValueError(f"{error}; or give the first pose with --start FILE") from None
    announce_compiling()
    tracker = PoseTracker(first, pose, box=around, mesh=shape, camera=lens, method=method, rng=seed)
    seen, quaternion = 0, Rotation.from_matrix(tracker.estimate.pose[:3, :3]).as_quat(True)
    with each_frame(clip) as frames, ExitStack() as outputs:
        draft = outputs.enter_context(io.whole_file(output, overwrite=overwrite))
        table = outputs.enter_context(draft.open("w", encoding="utf-8"))
        write = video and outputs.enter_context(
            io.write_video(video, clip.rate, overwrite=overwrite)
        )
        print(COLUMNS, file=table)
        for index, (image, time) in enumerate(frames):
            estimate = tracker.update(image) if index else tracker.estimate
            # Of a rotation's two quaternions, the one near the last keeps the columns continuous.
            last, quaternion = quaternion, Rotation.from_matrix(estimate.pose[:3, :3]).as_quat()
            quaternion *= 1 if quaternion @ last >= 0 else -1
            numbers = ",".join(f"{value:.8g}" for value in (*estimate.pose[:3, 3], *quaternion))
            print(
                f"{index},{time:.6f},{numbers},{estimate.confidence:.3f},{estimate.visible:d}",
                file=table,
            )
            seen += estimate.visible
            if write:
                write(plot.draw_pose(image, estimate, shape, lens))
    tell(f"Wrote {output}: the object is visible in {seen} of {index + 1} frames.")
    if not seen:
        tell("The mesh fits nothing at the start: check it, the camera, and --start or --box.")
