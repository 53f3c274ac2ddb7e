"""A Sony VISCA camera: bare packets on a pty or TCP, and Sony's header on UDP."""

import math
import struct
import time

from tests.devices.emulators.base import Head, Motor

SPEEDS = (2, 2.4, 3, 3.7, 4.7, 6.1, 7.4, 9.1, 11, 14, 18, 22, 27, 34, 42, 52, 65, 81, 100, 125,
          155, 190, 240, 300)  # fmt: skip
# pan and tilt counts a degree, pan and tilt range, digits of pan, top tilt code
MODELS = {
    "evi-d100": (0x5A0 / 100, 0x168 / 25, (-100, 100), (-25, 25), 4, 0x14),
    "evi-d70": (0x8DB / 170, 0x4B0 / 90, (-170, 170), (-30, 90), 4, 0x17),
    "brc-h700": (-0x8A58 / 170, 0x493D / 90, (-170, 170), (-30, 90), 5, 0x18),
}


def to_digits(value, count):
    return bytes(int(digit, 16) for digit in f"{value % 16**count:0{count}x}")


def from_digits(digits):
    value = sum(digit * 16**place for place, digit in enumerate(reversed(digits)))
    return value - 16 ** len(digits) * (digits[0] > 7)


class ViscaEmulator(Head):
    """Every model turns at the EVI-D100's speeds.

    packets         what it was sent, without any header
    errors          whole error packets with which to answer the next commands
    lose            how many of the next datagrams to drop
    moves_block     a drive during a move is "not executable"; otherwise it cancels the move
    one_speed       a move must have 00 as its tilt speed
    reply_port      answer at this port, not the sender's
    """

    scheme = "visca"

    def __init__(self, transport="pty", *, model="evi-d100", camera=1, header=None, **options):
        super().__init__(transport, **options)
        *self.scales, pans, tilts, self.pan_digits, self.top_tilt = MODELS[model]
        self.pan, self.tilt = Motor(*pans), Motor(*tilts)
        self.camera, self.header = camera, transport == "udp" if header is None else header
        self.one_speed, self.moves_block = model == "brc-h700", False
        self.sends_ack = self.knows_top_speeds = True
        self.packets, self.errors, self.lose, self.reply_port = [], [], 0, None
        self.completion_delay = 0.0
        self.sockets = {}  # number -> (sequence, is a move, earliest completion)
        self.pending, self.sequence = b"", 1000  # left by an earlier controller

    def receive(self, data):
        if self.reply_port:
            self.peer = (self.peer[0], self.reply_port)
        if self.lose:
            self.lose -= 1
        elif self.header:
            self.receive_datagram(*struct.unpack(">HHI", data[:8]), data[8:])
        else:
            *packets, self.pending = (self.pending + data).split(b"\xff")
            for packet in packets:
                self.execute(packet + b"\xff")

    def receive_datagram(self, kind, length, sequence, payload):
        def control(answer):
            self.send(struct.pack(">HHI", 0x0201, len(answer), sequence) + answer)

        if length != len(payload):
            self.faults.append("wrong length in the header")
            control(b"\x0f\x02")
        elif kind == 0x0200:
            self.sequence = 0
            control(b"\x01")
        elif sequence <= self.sequence:
            control(b"\x0f\x01")
        else:
            if kind != (0x0110 if payload[1] == 9 else 0x0100):
                self.faults.append(f"type {kind:04x} for {payload.hex()}")
            self.sequence = sequence
            self.execute(payload)

    def reply(self, *body, sequence=None):
        packet = bytes([(self.camera + 8) << 4, *body, 0xFF])
        prefix = struct.pack(">HHI", 0x0111, len(packet), sequence or self.sequence)
        self.send(prefix + packet if self.header else packet)

    def execute(self, packet):
        self.packets.append(packet)
        self.tick()
        body = packet[1:-1]
        if packet == b"\x88\x30\x01\xff":
            self.send(bytes([0x88, 0x30, self.camera + 1, 0xFF]))
        elif packet[0] != 0x80 + self.camera:
            pass
        elif body == b"\x01\x00\x01":
            self.sockets.clear()
            self.reply(0x50)
        elif body == b"\x09\x06\x12":
            pan, tilt = (
                round(math.degrees(a) * s) for a, s in zip(self.position, self.scales, strict=True)
            )
            self.reply(0x50, *to_digits(pan, self.pan_digits), *to_digits(tilt, 4))
        elif body == b"\x09\x06\x11":
            self.reply(*((0x50, 0x18, self.top_tilt) if self.knows_top_speeds else (0x60, 0x02)))
        elif self.errors:
            for error in self.errors.pop(0).split(b"\xff")[:-1]:
                self.reply(*error[1:])
        elif len(self.sockets) == 2:
            self.reply(0x60, 0x03)
        elif body[:3] == b"\x01\x06\x01" and len(body) == 7:
            self.drive(*body[3:])
        elif body[:3] == b"\x01\x06\x02" and len(body) == 9 + self.pan_digits:
            self.move(body[3], body[4], body[5:-4], body[-4:])
        else:
            self.reject(f"unknown packet {packet.hex()}")

    def reject(self, why):
        self.faults.append(why)
        self.reply(0x60, 0x02)

    def accept(self, is_move):
        for number, (sequence, was_move, _) in list(self.sockets.items()):
            if was_move:
                del self.sockets[number]
                self.reply(0x60 + number, 0x04, sequence=sequence)
        number = 2 if 1 in self.sockets else 1
        self.sockets[number] = (self.sequence, is_move, time.monotonic() + self.completion_delay)
        if self.sends_ack:
            self.reply(0x40 + number)
        self.tick()

    def drive(self, pan_speed, tilt_speed, pan_way, tilt_way):
        if not (1 <= pan_speed <= 0x18 and 1 <= tilt_speed <= self.top_tilt):
            return self.reject(f"speeds {pan_speed:02x} {tilt_speed:02x}")
        if self.moves_block and any(is_move for _, is_move, _ in self.sockets.values()):
            return self.reply(0x62, 0x41)
        self.pan.run({1: -1, 2: 1, 3: 0}[pan_way] * math.radians(SPEEDS[pan_speed - 1]))
        self.tilt.run({1: 1, 2: -1, 3: 0}[tilt_way] * math.radians(SPEEDS[tilt_speed - 1]))
        return self.accept(False)

    def move(self, pan_speed, tilt_speed, *places):
        if self.one_speed and tilt_speed:
            return self.reply(0x60, 0x02)
        tilt_speed = pan_speed if self.one_speed else tilt_speed
        if not (1 <= pan_speed <= 0x18 and 1 <= tilt_speed <= self.top_tilt):
            return self.reject(f"speeds {pan_speed:02x} {tilt_speed:02x}")
        axes = zip((self.pan, self.tilt), places, self.scales, (pan_speed, tilt_speed), strict=True)
        for motor, digits, scale, speed in axes:
            goal = math.radians(from_digits(digits) / scale)
            if not motor.low - 1e-9 <= goal <= motor.high + 1e-9:
                self.faults.append(f"a move to {math.degrees(goal)} degrees")
            motor.go(goal, math.radians(SPEEDS[speed - 1]))
        return self.accept(True)

    def tick(self):
        for number, (sequence, is_move, earliest) in list(self.sockets.items()):
            if time.monotonic() >= earliest and not (is_move and any(self.velocity)):
                del self.sockets[number]
                self.reply(0x50 + number, sequence=sequence)
