"""A Pelco-D dome: endless pan, counted clockwise, and tilt counted downward."""

import math
import time

from tests.devices.emulators.base import Head, Motor


class PelcoEmulator(Head):
    """`frames` lists what it was sent. With `replies=False` it never answers."""

    scheme = "pelco-d"

    def __init__(self, transport="pty", *, unit=1, replies=True, **options):
        super().__init__(transport, **options)
        self.unit, self.silent = unit, not replies
        self.pan, self.tilt = Motor(), Motor(-90, 90)
        self.motion_timeout = 15.0
        self.frames, self.pending, self.driven_at = [], b"", math.inf

    def tick(self):
        if time.monotonic() - self.driven_at > self.motion_timeout:
            self.drive(0, 0, 0)

    def receive(self, data):
        self.pending += data
        while len(self.pending) >= 7:
            frame = self.pending[:7]
            if frame[0] != 0xFF or sum(frame[1:6]) % 256 != frame[6]:
                self.faults.append(f"bad frame {frame.hex()}")
                self.pending = self.pending[1:]
                continue
            self.pending = self.pending[7:]
            self.frames.append(frame)
            if frame[1] == self.unit:
                self.execute(*frame[3:])

    def execute(self, command, high, low, checksum):
        if command in (0x51, 0x53):
            angle = self.pan.angle if command == 0x51 else -self.tilt.angle
            count = round(math.degrees(angle) * 100) % 36000
            body = bytes([self.unit, 0, command + 8]) + count.to_bytes(2)
            self.send(b"\xff" + body + bytes([sum(body) % 256]))
            return
        if command in (0x4B, 0x4D):
            count = 256 * high + low
            if count > 35999:
                self.faults.append(f"position {count}")
            motor, sign = (self.pan, 1) if command == 0x4B else (self.tilt, -1)
            turn = math.remainder(sign * math.radians(count / 100) - motor.angle, math.tau)
            motor.go(motor.angle + turn, math.radians(200))
            self.driven_at = math.inf
        else:
            self.drive(command, high, low)
        self.send(bytes([0xFF, self.unit, 0, checksum]))

    def drive(self, bits, pan_speed, tilt_speed):
        if bits & ~0x1E or bits & 6 == 6 or bits & 0x18 == 0x18 or max(pan_speed, tilt_speed) > 63:
            self.faults.append(f"drive {bits:02x} {pan_speed:02x} {tilt_speed:02x}")
        right, up = bool(bits & 2) - bool(bits & 4), bool(bits & 8) - bool(bits & 16)
        self.pan.run(right * math.radians(0.5 + 79.5 * pan_speed / 63))
        self.tilt.run(up * math.radians(0.5 + 39.5 * tilt_speed / 63))
        self.driven_at = time.monotonic() if bits else math.inf
