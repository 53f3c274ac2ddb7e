"""The 26 real sequences, and which of them were kept out of the default tracker's tuning."""

import csv
from dataclasses import dataclass

import numpy as np

from bayestrack import io


@dataclass
class Sequence:
    name: str
    video: io.Video
    truth: np.ndarray
    held_out: bool
    csrt_auc: float
    nanotrack_auc: float


def load(data):
    with (data / "video" / "peers.csv").open() as file:
        rows = list(csv.DictReader(file))
    for index, row in enumerate(rows):
        annotation = data / "video" / row["annotation"]
        source = annotation.with_name("video.mp4")
        yield Sequence(
            row["sequence"],
            io.read_video(source if source.exists() else annotation.with_name("img")),
            io.read_boxes(annotation),
            held_out=index % 3 == 2 or index == len(rows) - 1,
            csrt_auc=float(row["csrt_auc"]),
            nanotrack_auc=float(row["nanotrack_auc"]),
        )
