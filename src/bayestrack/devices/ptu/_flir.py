"""FLIR and Directed Perception units: text commands over a serial line or TCP."""

import itertools
import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from bayestrack.devices._address import parse_address
from bayestrack.devices._lifetime import undo_on_failure
from bayestrack.devices._link import open_stream
from bayestrack.devices._settings import Count, Positive, Switch
from bayestrack.devices.protocols import AxisLimits, DeviceError
from bayestrack.devices.ptu._wire import LastSent, Wire, clip

_HOMING_TIME = 40.0
_LIMIT_HIT = re.compile(rb"![PT]")  # comes unprompted, even inside a reply
_HOMING = re.compile(rb"(Initializing|![PT])[^*]*$")
_REPLY = re.compile(rb"([*!])((?: [ -)+-~]*)?)$")  # an echo or garbage may come before it
_NUMBER = re.compile(r"(?<!\S)[-+]?\d+(?:\.\d*)?(?!\S)")


@dataclass
class _Axis:
    letter: str
    step: float
    """Radians a position; negative if the unit counts the other way."""
    low: int
    high: int
    slowest: int
    fastest: int
    sent: LastSent = field(default_factory=LastSent)

    def limits(self) -> AxisLimits:
        low, high = sorted((self.low * self.step, self.high * self.step))
        return AxisLimits(low, high, self.fastest * abs(self.step), self.slowest * abs(self.step))

    def speed(self, velocity: float) -> int:
        wanted = velocity / self.step
        if abs(wanted) <= self.slowest / 2:
            return 0
        return round(math.copysign(clip(abs(wanted), self.slowest, self.fastest), wanted))


class Flir(Wire):
    def __init__(
        self, address: str, *, baud: Count = 9600, timeout: Positive = 1.0, home: Switch = False
    ) -> None:
        self._link = open_stream(parse_address(address), baud, 4000)
        self._timeout = timeout
        self._pending = b""
        self._is_homing = False
        self._in_step = False
        self._mode: str | None = None
        with undo_on_failure(self.close):
            self._greet()
            self._ask("H")
            if home:
                self._ask("R", timeout=_HOMING_TIME)
            self._ask("LE")
            self._axes = (self._measure("P", -1), self._measure("T", 1))  # +pan is to the left
        self.limits = (self._axes[0].limits(), self._axes[1].limits())

    def drive(self, pan: float, tilt: float) -> None:
        self._set_mode("CV")
        for axis, velocity in zip(self._axes, (pan, tilt), strict=True):
            speed = axis.speed(velocity)
            if not axis.sent.is_repeat(speed):
                self._ask(f"{axis.letter}S{speed}", moves=True)
                axis.sent.remember(speed)

    def move_to(self, pan: float, tilt: float) -> None:
        if self._mode != "CI":
            self._ask("H")
            self._set_mode("CI")
            for axis in self._axes:  # a loaded unit can lose steps near its top speed
                self._ask(f"{axis.letter}S{max(axis.fastest // 2, axis.slowest)}", moves=True)
        for axis, angle in zip(self._axes, (pan, tilt), strict=True):
            self._ask(f"{axis.letter}P{round(angle / axis.step)}", moves=True)

    def position(self) -> tuple[float, float]:
        pan, tilt = (self._ask(f"{axis.letter}P", query=True) * axis.step for axis in self._axes)
        return pan, tilt

    def halt(self) -> None:
        self._forget_motion()
        if not self._in_step:  # do not wait for the replies to be sorted out
            for _ in range(2):
                self._link.write(b"H ")
                if self._await(False, self._timeout / 2, refusals=False) is not None:
                    break
            else:
                raise self._link.silence("FLIR unit")
        self._ask("H")

    def halt_now(self) -> None:
        self._in_step = False
        self._forget_motion()
        self._link.write(b"H ")

    def close(self) -> None:
        self._link.close()

    def _forget_motion(self) -> None:
        self._mode = None  # a unit that has restarted is in position mode again
        for axis in self._axes:
            axis.sent.forget()

    def _set_mode(self, mode: str) -> None:
        if self._mode != mode:
            self._forget_motion()
            self._ask(mode, moves=True)
            self._mode = mode

    def _greet(self) -> None:
        """Turn echo off and terse replies on, whatever state the unit is in."""
        started = time.monotonic()
        failures = itertools.count(1)
        while True:
            # The first may be lost to half a command that an earlier program left behind.
            for command in (b"ED ", b"ED ", b"FT ", b"I "):
                self._link.write(command)
                if self._await(False, self._timeout, refusals=False) is None:
                    break
            else:
                self._discard(0.05)  # a greeting ends in a `*` of its own
                self._link.write(b"PR ")
                if (resolution := self._await(True, self._timeout, refusals=False)) is not None:
                    self._marker, self._in_step = resolution, True
                    return
            if self._is_homing and time.monotonic() - started < _HOMING_TIME:
                continue
            if next(failures) == 3:
                raise self._link.silence("FLIR unit")

    def _measure(self, letter: str, sign: int) -> _Axis:
        arcseconds, *counts = (self._ask(letter + query, query=True) for query in "RNXLU")
        low, high, slowest, fastest = map(round, counts)
        if arcseconds <= 0 or low >= high or fastest <= 0:
            raise DeviceError(
                f"the FLIR unit at {self._link.name} does not know its limits; "
                "add the setting home=true, and it will sweep both axes to find them"
            )
        return _Axis(letter, sign * math.radians(arcseconds / 3600), low, high, slowest, fastest)

    def _ask(
        self, command: str, *, query: bool = False, moves: bool = False, timeout: float = 0.0
    ) -> float:
        """Send one command and wait for its reply; twice, if the line mangled either."""
        for last_try in (False, True):
            self._discard(0.0)
            if not self._in_step and not self._find_step():
                continue
            if moves:
                self.check_cancelled()
            self._in_step = False  # stays so if anything interrupts the exchange
            self._link.write(f"{command} ".encode())
            try:
                value = self._await(query, timeout or self._timeout)
            except _Refusal as refusal:
                if last_try or "illegal" not in str(refusal).lower():
                    raise DeviceError(f"the FLIR unit refused {command}: {refusal}") from None
                continue
            if value is not None:
                self._in_step = True
                return value
        raise self._link.silence("FLIR unit")

    def _find_step(self) -> bool:
        """Skip late replies, up to the answer to a question whose answer we know."""
        self._link.write(b"PR ")
        for _, text in self._replies(self._timeout):
            if (number := _NUMBER.search(text)) and math.isclose(
                float(number[0]), self._marker, rel_tol=1e-4
            ):
                self._discard(0.02)
                return True
        return False

    def _await(self, query: bool, timeout: float, *, refusals: bool = True) -> float | None:
        """The number that answers a query, 0 for a command that was taken, None for silence."""
        for sign, text in self._replies(timeout):
            number = _NUMBER.search(text)
            if sign == "!":
                if refusals:
                    raise _Refusal(text)
                if not query:
                    return 0.0
            elif query == (number is not None):  # else it answers something earlier
                return float(number[0]) if number else 0.0
        return None

    def _replies(self, timeout: float) -> Iterator[tuple[str, str]]:
        for chunk in self._link.chunks(timeout):
            text = self._pending + chunk
            self._is_homing = bool(_HOMING.search(text)) or (self._is_homing and b"*" not in text)
            *lines, rest = _LIMIT_HIT.sub(b"", text).replace(b"\n", b"\r").split(b"\r")
            self._pending = rest[-256:]
            for line in lines:
                if (reply := _REPLY.search(line)) and reply[0] != b"!":
                    yield reply[1].decode(), reply[2].decode().strip()

    def _discard(self, timeout: float) -> None:
        for _ in self._replies(timeout):
            pass


class _Refusal(Exception):
    pass
