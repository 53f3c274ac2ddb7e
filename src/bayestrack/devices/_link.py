"""Bytes to and from a device, over a serial port, TCP or UDP."""

import contextlib
import select
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from bayestrack.devices._address import Address
from bayestrack.devices._extras import import_extra
from bayestrack.devices.protocols import DeviceError

_CHUNK = 65536


class Link(ABC):
    """A connection. If it breaks it raises DeviceError, and the next write connects again."""

    byte_time = 0.0
    """Seconds that one byte occupies the line."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._writing = threading.RLock()  # a signal handler may write a halt during a write
        self._free_at = 0.0
        self._broken = True
        self._closed = False
        self.restore()

    def restore(self) -> None:
        """Connect, unless the connection is sound."""
        with self._writing:
            if self._closed:
                raise DeviceError(f"{self.name} is closed")
            if self._broken:
                try:
                    self._connect()
                except OSError as error:
                    raise DeviceError(f"cannot open {self.name}: {error}") from error
                self._broken = False

    def write(self, data: bytes) -> None:
        with self._writing:
            self.restore()
            try:
                self._send(data)
            except OSError as error:
                raise self._lost(error) from error

    def write_paced(self, data: bytes, gap: float = 0.0) -> None:
        """Write once the line is free. Otherwise commands pile up, and a halt waits behind them."""
        with self._writing:
            self._wait_until_free()
            self.write(data)
            self._free_at = time.monotonic() + len(data) * self.byte_time + gap

    def read(self, timeout: float = 0.0) -> bytes:
        """What has arrived, after waiting up to `timeout` for the first of it."""
        if self._broken:
            if timeout > 0:
                self.restore()
            return b""
        try:
            return self._receive(timeout)
        except (OSError, ValueError, TypeError) as error:  # the others: a thread has closed it
            raise self._lost(error) from error

    def chunks(self, timeout: float) -> Iterator[bytes]:
        """Yield what arrives until `timeout` has passed. With 0, yield what is waiting."""
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            if data := self.read(left):
                yield data
        # This process may have been held up while the device was not. The bound ends a flood.
        for _ in range(64):
            if not (data := self.read()):
                return
            yield data

    def silence(self, device: str) -> TimeoutError:
        return TimeoutError(
            f"no answer from the {device} at {self.name}; check its power, cable and settings"
        )

    def close(self) -> None:
        with self._writing:
            self._wait_until_free()
            self._closed = True
            self._drop()

    def _wait_until_free(self) -> None:
        if (wait := self._free_at - time.monotonic()) > 0:
            time.sleep(wait)

    def _lost(self, error: Exception) -> DeviceError:
        with self._writing:
            self._drop()
        return DeviceError(f"lost {self.name}: {error}")

    def _drop(self) -> None:
        if not self._broken:
            self._broken = True
            with contextlib.suppress(OSError):
                self._disconnect()

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _send(self, data: bytes) -> None: ...

    @abstractmethod
    def _receive(self, timeout: float) -> bytes: ...


class SerialLink(Link):
    def __init__(self, port: str, baud: int) -> None:
        # A fixed short time-out, because pyserial sets the port up again whenever it changes.
        self._port = import_extra("serial", "pyserial").serial_for_url(
            port, baud, timeout=0.01, write_timeout=1.0, exclusive=True, do_not_open=True
        )
        self.byte_time = 10 / baud
        super().__init__(f"{port} ({baud} baud)")

    def _connect(self) -> None:
        self._port.open()

    def _disconnect(self) -> None:
        self._port.close()

    def _send(self, data: bytes) -> None:
        self._port.write(data)

    def _receive(self, timeout: float) -> bytes:
        first = self._port.read(1) if timeout > 0 else b""
        return bytes(first + self._port.read(self._port.in_waiting))


class TcpLink(Link):
    def __init__(self, host: str, port: int) -> None:
        self._peer = (host, port)
        super().__init__(f"{host}:{port} (TCP)")

    def _connect(self) -> None:
        self._socket = socket.create_connection(self._peer, timeout=3.0)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _disconnect(self) -> None:
        with self._socket:
            self._receive(0.0)  # closing on unread bytes resets, and the halt can be lost

    def _send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def _receive(self, timeout: float) -> bytes:
        if not select.select([self._socket], [], [], timeout)[0]:
            return b""
        if data := self._socket.recv(_CHUNK):
            return data
        raise ConnectionError("the device closed the connection")


class UdpLink(Link):
    """Sends to one host and hears that host alone. Each read is one datagram.

    With `same_port` it sends from the host's own port number if that is free here, because some
    devices answer to that port whichever one asked.
    """

    def __init__(self, host: str, port: int, *, same_port: bool = False) -> None:
        self._where, self._same_port = (host, port), same_port
        super().__init__(f"{host}:{port} (UDP)")

    def _make_socket(self) -> tuple[socket.socket, Any]:
        found = socket.getaddrinfo(*self._where, type=socket.SOCK_DGRAM)
        family, kind, _, _, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return socket.socket(family, kind), place

    def _connect(self) -> None:
        probe, self._peer = self._make_socket()
        with probe:
            probe.connect(self._peer)  # sends nothing; finds the interface that leads there
            here = probe.getsockname()[0]
        self._socket = socket.socket(probe.family, probe.type)
        if self._same_port and here != self._peer[0]:
            with contextlib.suppress(OSError):
                return self._socket.bind((here, self._peer[1]))
        return self._socket.bind((here, 0))

    def _disconnect(self) -> None:
        self._socket.close()

    def _send(self, data: bytes) -> None:
        self._socket.sendto(data, self._peer)

    def _receive(self, timeout: float) -> bytes:
        if not select.select([self._socket], [], [], timeout)[0]:
            return b""
        data, sender = self._socket.recvfrom(_CHUNK)
        return data if self._accept(sender) else b""

    def _accept(self, sender: Any) -> bool:
        return bool(sender[0] == self._peer[0])


class UdpListener(UdpLink):
    """Waits at a local port, and answers the few senders that it heard last."""

    def _connect(self) -> None:
        self._senders: tuple[Any, ...] = ()
        self._socket, place = self._make_socket()
        try:
            self._socket.bind(place)
        except OSError:
            self._socket.close()
            raise

    def _send(self, data: bytes) -> None:
        for sender in self._senders:
            self._socket.sendto(data, sender)

    def _accept(self, sender: Any) -> bool:
        self._senders = (sender, *(other for other in self._senders if other != sender))[:4]
        return True


def open_stream(address: Address, baud: int, tcp_port: int | None = None) -> Link:
    """A serial port, or TCP to the device or to a serial server in front of it."""
    if address.transport == "serial":
        return SerialLink(address.name, address.number or baud)
    if address.transport not in ("", "tcp"):
        raise ValueError(f"this device takes a serial port or TCP, not {address.transport}")
    port = address.number or tcp_port
    if port is None:
        raise ValueError(f"{address.name!r} is neither a serial port nor HOST:PORT")
    return TcpLink(address.name, port)
