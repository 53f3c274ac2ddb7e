"""The downlink of Woelk et al. (fig. 11): the region around the target, with a similarity bar.

Each frame's crop goes to a ground station as one JPEG datagram. Here the station is a socket on
loopback, and the rig is simulated. On a vehicle, open real devices and send to the real station.
"""

import io
import math
import socket

import numpy as np
from PIL import Image, ImageDraw

from bayestrack.follow import Follower
from bayestrack.simulation import PanTiltRig

SIDE = 112  # pixels


def clipping(step):
    """A square around the box. The bar at its left is as high as the tracker is sure."""
    x, y, width, height = step.estimate.box
    u, v, reach = x + width / 2, y + height / 2, 0.75 * max(width, height)
    crop = Image.fromarray(step.image).crop((u - reach, v - reach, u + reach, v + reach))
    crop = crop.resize((SIDE, SIDE))
    draw = ImageDraw.Draw(crop)
    color = "lime" if step.estimate.visible else "red"
    draw.rectangle((0, 0, 6, SIDE), "black")
    draw.rectangle((0, SIDE * (1 - step.estimate.confidence), 6, SIDE), color)
    return crop


rig = PanTiltRig(
    target=lambda t: (12, 3 * math.sin(t / 2), 1),
    attitude=lambda t: (0.2 * math.sin(2 * t), 0, 0.3 * (1 - math.cos(3 * t))),
    hidden=lambda t: 3 < t < 3.8,
    rng=0,
)
received = []
with (
    socket.socket(type=socket.SOCK_DGRAM) as station,
    socket.socket(type=socket.SOCK_DGRAM) as radio,
):
    station.bind(("127.0.0.1", 0))
    station.settimeout(5)

    def send(step):
        packet = io.BytesIO()
        clipping(step).save(packet, "JPEG", quality=70)
        # A datagram never waits for the receiver, so a bad link cannot hold up the loop.
        radio.sendto(packet.getvalue(), station.getsockname())
        received.append(station.recv(65_536))  # the station's part

    Follower(rig.camera, rig.ptu, rig.gyro, rng=0).run(rig.box, duration=6, on_frame=send)

strip = np.hstack([np.asarray(Image.open(io.BytesIO(packet))) for packet in received[7::15]])
Image.fromarray(strip).save("follow_downlink.png")
size = np.mean([len(packet) for packet in received])
print(f"The station got {len(received)} clippings, at {size * 15 * 8 / 1000:.0f} kbit/s.")
print("One of each second is in follow_downlink.png.")
