"""A camera hands a slow reader its newest frame; reading every frame in turn falls behind."""

import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from bayestrack import devices, io

CAMERA_RATE, WORK = 30, 1 / 12
newest, in_turn = [], []

with tempfile.TemporaryDirectory() as folder:
    clip = Path(folder) / "clip.mp4"
    with io.write_video(clip, CAMERA_RATE) as write:
        for shade in range(40):
            write(np.full((240, 320, 3), 6 * shade, np.uint8))

    with devices.open_camera(clip, loop=True) as camera:
        for _ in range(15):
            frame = camera.read()
            newest.append(time.monotonic() - frame.time)
            time.sleep(WORK)

    start = time.monotonic()
    for _, frame in zip(range(15), io.read_video(clip), strict=False):
        in_turn.append(time.monotonic() - (start + frame.time))
        time.sleep(WORK)

figure, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
reads = np.arange(1, 16)
ax.plot(reads, 1000 * np.array(in_turn), "s-", color="tab:gray", label="every frame in turn")
ax.plot(reads, 1000 * np.array(newest), "o-", label="open_camera: the newest frame")
ax.set(xlabel="Read number", ylabel="Age of the frame (ms)", title="A 12 Hz reader of 30 Hz video")
ax.legend()
figure.savefig("newest_frame.png", dpi=110)
print(f"The last frame was {1000 * newest[-1]:.0f} ms old, against {1000 * in_turn[-1]:.0f} ms.")
print("The plot is in newest_frame.png.")
