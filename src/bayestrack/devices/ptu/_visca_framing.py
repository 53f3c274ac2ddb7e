"""VISCA packets on a line, and inside Sony's header for UDP."""

import re
import struct
from collections.abc import Iterator

from bayestrack.devices._address import Address
from bayestrack.devices._link import Link, UdpLink, open_stream

_SONY_PORT, _BARE_TCP_PORT, _BARE_UDP_PORT = 52381, 5678, 1259
_HEADER = struct.Struct(">HHI")
_COMMAND, _INQUIRY, _CONTROL = 0x0100, 0x0110, 0x0200


class BareFraming:
    """Packets as they are. Only a packet's first and last byte have the top bit set."""

    def __init__(self, link: Link, camera: int) -> None:
        self.link = link
        self._to = bytes([0x80 + camera])
        self._reply = re.compile(bytes([(camera + 8) << 4]) + rb"([\x00-\x7f]{1,14})\xff")
        self._pending = b""

    def begin(self) -> None:
        """A new exchange starts: what has arrived so far cannot answer it."""
        self._pending = b""

    def send(self, body: bytes) -> None:
        self.link.write(self._to + body + b"\xff")

    def replies(self, timeout: float) -> Iterator[bytes]:
        """The camera's packets, without their first and last byte."""
        yield from self._unpack(b"")
        for chunk in self.link.chunks(timeout):
            yield from self._unpack(chunk)

    def _unpack(self, chunk: bytes) -> Iterator[bytes]:
        self._pending += chunk
        while found := self._reply.search(self._pending):
            self._pending = self._pending[found.end() :]
            yield found[1]
        self._pending = self._pending[-16:]


class SonyFraming(BareFraming):
    """Each packet in a datagram of its own, with a sequence number that its replies repeat."""

    def __init__(self, link: Link) -> None:
        super().__init__(link, 1)
        self._sequence = self._oldest = 1
        self._needs_reset = True

    def begin(self) -> None:
        super().begin()
        self._oldest = self._sequence + 1

    def send(self, body: bytes) -> None:
        if self._needs_reset or self._sequence == 0xFFFFFFFF:
            self._needs_reset = False
            self._sequence, self._oldest = 1, 2
            self.link.write(_HEADER.pack(_CONTROL, 1, 1) + b"\x01")
            self.link.read(0.1)
        self._sequence += 1
        packet = self._to + body + b"\xff"
        kind = _INQUIRY if body[0] == 0x09 else _COMMAND
        self.link.write(_HEADER.pack(kind, len(packet), self._sequence) + packet)

    def replies(self, timeout: float) -> Iterator[bytes]:
        yield from self._unpack(b"")
        for datagram in self.link.chunks(timeout):
            if len(datagram) <= _HEADER.size:
                continue
            kind, _, sequence = _HEADER.unpack_from(datagram)
            payload = datagram[_HEADER.size :]
            if kind >> 8 == _CONTROL >> 8 and payload == b"\x0f\x01":
                self._needs_reset = True
                return  # the caller sends again
            if self._oldest <= sequence <= self._sequence:
                yield from self._unpack(payload)


def open_framing(address: Address, baud: int, camera: int, header: bool | None) -> BareFraming:
    """Sony's UDP, unless the address names a serial port, TCP or another maker's port."""
    if address.transport in ("serial", "tcp") or (
        not address.transport and address.number == _BARE_TCP_PORT
    ):
        return BareFraming(open_stream(address, baud, _BARE_TCP_PORT), camera)
    port = address.number or _SONY_PORT
    link = UdpLink(address.name, port, same_port=port == _SONY_PORT)
    has_header = port != _BARE_UDP_PORT if header is None else header
    return SonyFraming(link) if has_header else BareFraming(link, camera)
