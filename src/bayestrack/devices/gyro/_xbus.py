"""The frames of Xsens's Xbus protocol, and the rate of turn inside MTData2."""

import struct

_PREAMBLE = b"\xfa\xff"
_LONGEST = 2048 + 7
_RATE_OF_TURN, _HIGH_RATE = 0x8020, 0x8040


def encode(message_id: int, data: bytes = b"") -> bytes:
    body = bytes([0xFF, message_id, len(data)]) + data
    return b"\xfa" + body + bytes([-sum(body) % 256])


class Decoder:
    def __init__(self) -> None:
        self._pending = b""

    def feed(self, chunk: bytes) -> list[tuple[int, bytes]]:
        """The id and the data of each frame that is now whole.

        Garbage can look like the start of a long frame, so the search goes on past a frame that
        is incomplete, and drops it if a sound one follows.
        """
        data = self._pending + chunk
        frames, keep, start = [], None, data.find(_PREAMBLE)
        done = 0
        while start >= 0:
            head, size = 4, data[start + 3] if start + 3 < len(data) else 0
            if size == 0xFF:
                head, size = 6, int.from_bytes(data[start + 4 : start + 6])
            end = start + head + size + 1
            if end > len(data):
                if keep is None and end - start <= _LONGEST:
                    keep = start
            elif sum(data[start + 1 : end]) % 256 == 0:
                frames.append((data[start + 2], data[start + head : end - 1]))
                keep, done = None, end
            start = data.find(_PREAMBLE, max(start + 1, done))
        self._pending = data[max(done, len(data) - 1) if keep is None else keep :]
        return frames


def rate_of_turn(data: bytes) -> tuple[float, ...] | None:
    """The rates in an MTData2 message, if it has them."""
    found, at = {}, 0
    while at + 3 <= len(data):
        item, size = struct.unpack_from(">HB", data, at)
        found[item & 0xFFF0] = (item & 3, data[at + 3 : at + 3 + size])
        at += 3 + size
    match found.get(_RATE_OF_TURN) or found.get(_HIGH_RATE):
        case (0, value) if len(value) == 12:
            return struct.unpack(">3f", value)
        case (3, value) if len(value) == 24:
            return struct.unpack(">3d", value)
        case (1, value) if len(value) == 12:  # fixed point 12.20
            return tuple(number / 2**20 for number in struct.unpack(">3i", value))
        case (2, value) if len(value) == 18:  # fixed point 16.32, the fraction first
            return tuple(whole + part / 2**32 for part, whole in struct.iter_unpack(">Ih", value))
    return None
