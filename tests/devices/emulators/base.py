"""What the emulated devices share: a thread behind a pty or a loopback socket, and two motors.

They import nothing from bayestrack, so that a driver's mistake cannot be theirs too.
"""

import collections
import contextlib
import math
import os
import pty
import select
import socket
import threading
import time
import tty


def wait_until(condition, timeout=10.0):
    """Whether the condition came true in time."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


class Emulator:
    """A context manager that serves one device. Subclasses define `receive`, and maybe `tick`.

    transport   "pty", "tcp" or "udp"
    url         what to give to open_ptu or open_gyro
    baud        if given, bytes take as long as they would on such a line
    silent      set it, and the device still obeys but never answers
    garbage     bytes to send ahead of every answer
    faults      what the driver did wrong; it should stay empty
    received    every byte so far
    """

    scheme = ""
    tick_every = 0.01

    def __init__(self, transport="pty", *, baud=None, host="127.0.0.1", port=0):
        self.transport, self.baud = transport, baud
        self.silent, self.garbage = False, b""
        self.faults, self.received = [], bytearray()
        self._withheld = collections.deque(maxlen=10)
        self._lock = threading.Lock()
        self.peer = self._client = None
        self._stack = contextlib.ExitStack()
        self._done = threading.Event()
        if transport == "pty":
            self._port, other_end = pty.openpty()
            tty.setraw(other_end)
            os.set_blocking(self._port, False)
            self._stack.callback(os.close, self._port)
            self._stack.callback(os.close, other_end)
            self.address = os.ttyname(other_end)
        else:
            kind = socket.SOCK_STREAM if transport == "tcp" else socket.SOCK_DGRAM
            self._port = self._stack.enter_context(socket.socket(type=kind))
            self._port.bind((host, port))
            if transport == "tcp":
                self._port.listen()
            self.host, self.port = self._port.getsockname()
            self.address = f"{transport}://{self.host}:{self.port}"
        self.url = f"{self.scheme}:{self.address}"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self.hang_up()
        self._stack.close()

    def receive(self, data):
        raise NotImplementedError

    def tick(self):
        pass

    def connected(self):
        pass

    def send(self, data):
        if self.silent:
            self._withheld.append(data)
        else:
            self._pace(data)
            if self.garbage:
                self.inject(self.garbage)
            self.inject(data)

    def catch_up(self):
        """End the silence, and send the last answers that it swallowed."""
        self.silent = False
        while self._withheld:
            self.inject(self._withheld.popleft())

    def inject(self, data):
        """Put bytes on the line as they are."""
        with contextlib.suppress(OSError):  # nobody is listening
            if self.transport == "pty":
                os.write(self._port, data)
            elif self._client:
                self._client.sendall(data)
            elif self.transport == "udp" and self.peer:
                self._port.sendto(data, self.peer)

    def hang_up(self):
        """Drop the TCP connection."""
        with self._lock:
            if self._client:
                self._client.close()
                self._client = None

    def _pace(self, data):
        if self.baud:
            time.sleep(10 * len(data) / self.baud)

    def _serve(self):
        due = time.monotonic()
        while not self._done.is_set():
            watched = [self._client, self._port] if self._client else [self._port]
            try:
                ready = select.select(watched, [], [], max(due - time.monotonic(), 0))[0]
            except (OSError, ValueError):  # hang_up() came in between
                continue
            if ready and (data := self._read(ready[0])):
                self._pace(data)
                self.received += data
                self.receive(data)
            if time.monotonic() >= due:
                due = max(due + self.tick_every, time.monotonic() - self.tick_every)
                self.tick()

    def _read(self, source):
        if self.transport == "pty":
            return os.read(source, 4096)
        if self.transport == "udp":
            data, self.peer = source.recvfrom(4096)
            return data
        if source is self._port:
            self.hang_up()
            self._client = source.accept()[0]
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connected()
            return b""
        with contextlib.suppress(OSError):
            if data := source.recv(4096):
                return data
        self.hang_up()
        return b""


class Motor:
    """One axis, in radians, positive to the right or upward. It has no inertia."""

    def __init__(self, low_deg=-math.inf, high_deg=math.inf):
        self.low, self.high = math.radians(low_deg), math.radians(high_deg)
        self.place(0.0)

    def place(self, angle):
        self._motion = (angle, angle, 0.0, time.monotonic())

    def go(self, goal, speed):
        self._motion = (self.angle, min(max(goal, self.low), self.high), speed, time.monotonic())

    def run(self, velocity):
        if self.driven and not velocity:
            self.halted_at = time.monotonic()
        self.go(math.copysign(math.inf, velocity) if velocity else self.angle, abs(velocity))

    @property
    def angle(self):
        start, goal, speed, since = self._motion
        travel = speed * (time.monotonic() - since)
        return goal if travel >= abs(goal - start) else start + math.copysign(travel, goal - start)

    @property
    def velocity(self):
        start, goal, speed, _ = self._motion
        return 0.0 if self.angle == goal or not speed else math.copysign(speed, goal - start)

    @property
    def driven(self):
        """Whether it moves, or pushes against its stop."""
        _, goal, speed, _ = self._motion
        return bool(speed) and (self.angle != goal or goal in (self.low, self.high))


class Head(Emulator):
    """A pan-tilt unit. `position` and `velocity` are the truth, as (pan, tilt) in radians."""

    pan: Motor
    tilt: Motor

    @property
    def position(self):
        return self.pan.angle, self.tilt.angle

    @property
    def velocity(self):
        return self.pan.velocity, self.tilt.velocity

    @property
    def moving(self):
        return self.pan.driven or self.tilt.driven
