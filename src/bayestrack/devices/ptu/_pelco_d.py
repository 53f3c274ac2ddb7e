"""Pelco-D: seven-byte frames to a unit that may never answer."""

import math
import re
import time

from bayestrack.devices._address import parse_address
from bayestrack.devices._lifetime import undo_on_failure
from bayestrack.devices._link import open_stream
from bayestrack.devices._settings import (
    Amount,
    Count,
    MaybeRange,
    MaybeSpeeds,
    MaybeSwitch,
    Positive,
    Switch,
    Whole,
)
from bayestrack.devices.ptu._wire import LastSent, SpeedCodes, Wire, clip, wrap

_RIGHT, _LEFT, _UP, _DOWN = 0x02, 0x04, 0x08, 0x10
_SET = (0x4B, 0x4D)
_QUERY = (0x51, 0x53)
_ANSWER = (0x59, 0x5B)
_FULL_TURN = 36000
_N_CODES = 0x40  # 40 itself is turbo, at a speed that no table gives
_POSITION_FRAME = re.compile(rb"(?=\xff(..[\x59\x5b]...))", re.DOTALL)  # FF may occur inside one


class PelcoD(Wire):
    motion_expires = True

    def __init__(
        self,
        port: str,
        *,
        address: Whole = 1,
        baud: Count = 9600,
        timeout: Positive = 0.6,
        gap: Amount = 0.005,
        replies: MaybeSwitch = None,
        pan_clockwise: Switch = True,
        pan_range_deg: MaybeRange = None,
        tilt_range_deg: MaybeRange = None,
        pan_speeds_deg: MaybeSpeeds = None,
        tilt_speeds_deg: MaybeSpeeds = None,
    ) -> None:
        if address > 255:
            raise ValueError(f"a Pelco-D address is from 0 to 255, not {address}")
        self._address, self._timeout, self._gap = address, timeout, gap
        self._codes = (
            SpeedCodes(pan_speeds_deg or (0.5, 80.0), _N_CODES),
            SpeedCodes(tilt_speeds_deg or (0.5, 40.0), _N_CODES),
        )
        self.limits = (
            self._codes[0].limits(pan_range_deg or (-math.inf, math.inf)),
            self._codes[1].limits(tilt_range_deg or (-90.0, 90.0)),
        )
        self._middle = math.radians(sum(pan_range_deg or ()) / 2)
        count = math.tau / _FULL_TURN
        self._steps = (count if pan_clockwise else -count, -count)  # tilt grows downward
        self._sent = LastSent()
        self._pending = b""
        self._reckoned, self._velocity, self._since = (0.0, 0.0), (0.0, 0.0), 0.0
        self._may_reply = replies is not False
        self.measures_position = False
        self._link = open_stream(parse_address(port), baud)
        self._link.byte_time = self._link.byte_time or 10 / baud  # a serial server has a line too
        with undo_on_failure(self.close):
            self.halt()
            if self._may_reply and self._query(0) is None and replies:
                raise self._link.silence("Pelco-D unit")

    def drive(self, pan: float, tilt: float) -> None:
        directions, data, velocity = 0, [0, 0], [0.0, 0.0]
        for axis, (wanted, bits) in enumerate([(pan, (_LEFT, _RIGHT)), (tilt, (_DOWN, _UP))]):
            code = self._codes[axis].nearest(wanted)
            if code is not None:  # code 0 creeps; only a clear direction bit stops
                directions |= bits[wanted > 0]
                data[axis] = code
                velocity[axis] = math.copysign(self._codes[axis].speeds[code], wanted)
        if not self._sent.is_repeat((directions, data)):
            self._hear(0.0)
            self.check_cancelled()
            self._send(directions, *data)
            self._sent.remember((directions, data))
            self._reckon((velocity[0], velocity[1]))

    def move_to(self, pan: float, tilt: float) -> None:
        if self._velocity != (0.0, 0.0):
            self.halt_now()
        self._sent.forget()
        for command, angle, step in zip(_SET, (pan, tilt), self._steps, strict=True):
            self.check_cancelled()
            self._send(command, *divmod(round(angle / step) % _FULL_TURN, 256))
        self._reckoned = (self._in_range(pan), tilt)

    def position(self) -> tuple[float, float]:
        self._hear(0.0)  # a late answer to the first query shows that the unit does reply
        if not self.measures_position:
            return self._reckon(self._velocity)
        pan = self._query(0)
        tilt = None if pan is None else self._query(1)
        if pan is None or tilt is None:
            raise self._link.silence("Pelco-D unit")
        return self._in_range(pan), tilt

    def halt(self) -> None:
        for _ in range(2):  # nothing confirms it
            self.halt_now()
            self._hear(0.0)

    def halt_now(self) -> None:
        self._sent.forget()
        self._send(0, 0, 0)
        self._reckon((0.0, 0.0))

    def close(self) -> None:
        self._link.close()

    def _in_range(self, pan: float) -> float:
        """The same direction, within half a turn of the middle of the pan's range."""
        return self._middle + wrap(pan - self._middle)

    def _send(self, command: int, high: int, low: int) -> None:
        body = bytes([self._address, 0, command, high, low])
        self._link.write_paced(b"\xff" + body + bytes([sum(body) % 256]), self._gap)

    def _query(self, axis: int) -> float | None:
        for _ in range(2):
            self._send(_QUERY[axis], 0, 0)
            if (count := self._hear(self._timeout / 2, _ANSWER[axis])) is not None:
                return wrap(count * self._steps[axis])
        return None

    def _hear(self, timeout: float, wanted: int | None = None) -> int | None:
        """Read up to an answer of the wanted kind, skipping echoes, short replies and garbage."""
        for chunk in self._link.chunks(timeout):
            data, found = self._pending + chunk, None
            self._pending = data[-6:]
            for frame in _POSITION_FRAME.findall(data):
                count = int.from_bytes(frame[3:5])
                sound = frame[5] == sum(frame[:5]) % 256 and count <= _FULL_TURN
                if sound and frame[0] == self._address:
                    self.measures_position = self._may_reply
                    found = count if frame[2] == wanted else found
            if found is not None:
                return found
        return None

    def _reckon(self, velocity: tuple[float, float]) -> tuple[float, float]:
        """Carry the commanded position up to now, and go on at a new velocity."""
        now = time.monotonic()
        pan, tilt = (
            clip(angle + speed * (now - self._since), axis.low, axis.high)
            for angle, speed, axis in zip(self._reckoned, self._velocity, self.limits, strict=True)
        )
        self._reckoned, self._velocity, self._since = (self._in_range(pan), tilt), velocity, now
        return self._reckoned
