"""An Xsens MTi that is already streaming a stored set-up, one without the rate of turn."""

import struct

from tests.devices.emulators.base import Emulator


def frame(message_id, data=b""):
    length = bytes([len(data)]) if len(data) < 255 else b"\xff" + len(data).to_bytes(2)
    body = bytes([0xFF, message_id]) + length + data
    return b"\xfa" + body + bytes([(256 - sum(body)) % 256])


def item(identifier, value):
    return struct.pack(">HB", identifier, len(value)) + value


class XsensEmulator(Emulator):
    """`rates` is what it measures, in rad/s: three numbers, or a function that gives them."""

    scheme = "xsens"

    def __init__(self, transport="pty", *, top_rate=400, legacy=False, **options):
        super().__init__(transport, **options)
        self.rates, self.top_rate, self.legacy = (0.0, 0.0, 0.0), top_rate, legacy
        self.outputs, self.measuring = {0x1020: 0xFFFF, 0x4020: 100}, True
        self.deaf = self.just_powered = False
        self.requests, self.pending, self.counter = [], b"", 65500

    def tick(self):
        if not self.measuring:
            return
        self.counter = (self.counter + 1) % 65536
        rates = self.rates() if callable(self.rates) else self.rates
        values = {
            0x1020: self.counter.to_bytes(2),
            0x4020: struct.pack(">3f", 0, 0, 9.81),
            0x8020: struct.pack(">3f", *rates),
        }
        data = b"".join(item(name, values[name]) for name in self.outputs)
        self.send(frame(0x32, bytes(36)) if self.legacy else frame(0x36, data))

    def receive(self, data):
        self.pending += data
        while len(self.pending) >= 5 and len(self.pending) >= (size := self.pending[3] + 5):
            packet, self.pending = self.pending[:size], self.pending[size:]
            if packet != frame(packet[2], packet[4:-1]):
                self.faults.append(f"bad frame {packet.hex()}")
            elif not self.deaf:
                self.requests.append(packet)
                self.execute(packet[2], packet[4:-1])

    def execute(self, message_id, data):
        if self.just_powered:
            self.just_powered = message_id != 0x3F
            if self.just_powered:
                self.send(frame(0x3E))
        elif message_id in (0x30, 0x10):
            self.tick()  # data is still on its way when the request arrives
            self.measuring = message_id == 0x10
            self.send(frame(message_id + 1))
        elif message_id == 0xC0 and not self.measuring and not self.legacy:
            outputs = dict(struct.iter_unpack(">HH", data))
            rate = max(rate for rate in outputs.values() if rate != 0xFFFF)
            if rate > self.top_rate:
                self.send(frame(0x42, b"\x21"))
            else:
                self.outputs, self.tick_every = outputs, 1 / rate
                self.send(frame(0xC1, data))
        else:
            self.send(frame(0x42, b"\x04"))
