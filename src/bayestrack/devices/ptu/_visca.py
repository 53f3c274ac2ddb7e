"""Sony VISCA cameras, over a serial line or IP."""

import contextlib
import math
import time
from dataclasses import dataclass

import numpy as np

from bayestrack.devices._address import parse_address
from bayestrack.devices._lifetime import undo_on_failure
from bayestrack.devices._settings import (
    Count,
    MaybeRange,
    MaybeScales,
    MaybeSpeeds,
    MaybeSwitch,
    Positive,
    Text,
    choose,
)
from bayestrack.devices.protocols import DeviceError
from bayestrack.devices.ptu._visca_framing import open_framing
from bayestrack.devices.ptu._wire import LastSent, SpeedCodes, Wire

_CLEAR = bytes.fromhex("01 00 01")
_DRIVE = bytes.fromhex("01 06 01")
_MOVE = bytes.fromhex("01 06 02")
_ASK_TOP_SPEEDS = bytes.fromhex("09 06 11")
_ASK_POSITION = bytes.fromhex("09 06 12")
_STOP = _DRIVE + bytes.fromhex("01 01 03 03")  # speed 00 is a syntax error, even to stop
_ACK, _DONE, _ERROR = 4, 5, 6
_SYNTAX, _BUFFER_FULL, _CANCELLED, _NO_SOCKET, _NOT_NOW = 0x02, 0x03, 0x04, 0x05, 0x41
_ERRORS = {
    0x01: "wrong length",
    _SYNTAX: "syntax error",
    _BUFFER_FULL: "command buffer full",
    _NOT_NOW: "not executable (is the camera in standby?)",
}
_ATTEMPTS = 4
_COMPLETION_WAIT = 0.05


@dataclass(frozen=True)
class _Model:
    counts_per_deg: tuple[float, float]
    pan_range_deg: tuple[float, float]
    tilt_range_deg: tuple[float, float]
    pan_speeds_deg: tuple[float, ...]
    tilt_speeds_deg: tuple[float, ...]
    top_codes: tuple[int, int]


_D100_SPEEDS = (2, 2.4, 3, 3.7, 4.7, 6.1, 7.4, 9.1, 11, 14, 18, 22, 27, 34, 42, 52, 65, 81, 100,
                125, 155, 190, 240, 300)  # fmt: skip
_MODELS = {
    "evi-d100": _Model((14.4, 14.4), (-100, 100), (-25, 25), _D100_SPEEDS, _D100_SPEEDS, (24, 20)),
    "evi-d70": _Model(
        (2267 / 170, 40 / 3), (-170, 170), (-30, 90), (1.7, 100), (1.7, 90), (24, 23)
    ),
    "brc-h700": _Model(
        (-0x8A58 / 170, 0x493D / 90), (-170, 170), (-30, 90), (0.25, 60), (0.25, 60), (24, 24)
    ),
}


class _Refusal(DeviceError):
    code = 0


class Visca(Wire):
    def __init__(
        self,
        port: str,
        *,
        address: Count = 1,
        baud: Count = 9600,
        timeout: Positive = 1.2,
        header: MaybeSwitch = None,
        model: Text = "",
        counts_per_deg: MaybeScales = None,
        pan_range_deg: MaybeRange = None,
        tilt_range_deg: MaybeRange = None,
        pan_speeds_deg: MaybeSpeeds = None,
        tilt_speeds_deg: MaybeSpeeds = None,
    ) -> None:
        if address > 7:
            raise ValueError(f"a VISCA address is from 1 to 7, not {address}")
        named = choose("model", model, _MODELS) if model else None
        place = parse_address(port)
        self._framing = open_framing(place, baud, address, header)
        self._timeout = timeout
        self._sent = LastSent()
        self._busy: set[int] = set()  # sockets whose command has not completed
        with undo_on_failure(self.close):
            if place.transport == "serial":
                self._framing.link.write(bytes.fromhex("88 30 01 FF"))  # numbers the chain
                self._framing.link.read(0.1)
            self._clear()
            self._pan_digits = len(self._inquire(_ASK_POSITION, 8, 9)) - 4
            facts = named or _MODELS["brc-h700" if self._pan_digits == 5 else "evi-d100"]
            top = facts.top_codes
            with contextlib.suppress(TimeoutError, _Refusal):  # not every make answers this
                pan_top, tilt_top = self._inquire(_ASK_TOP_SPEEDS, 2)
                top = (pan_top or top[0], tilt_top or top[1])
            with contextlib.suppress(_Refusal):  # one in standby is not moving
                self.halt()
        self._codes = (
            SpeedCodes(pan_speeds_deg or facts.pan_speeds_deg, top[0], np.geomspace),
            SpeedCodes(tilt_speeds_deg or facts.tilt_speeds_deg, top[1], np.geomspace),
        )
        self._scales = tuple(map(math.degrees, counts_per_deg or facts.counts_per_deg))
        self.limits = (
            self._codes[0].limits(pan_range_deg or facts.pan_range_deg),
            self._codes[1].limits(tilt_range_deg or facts.tilt_range_deg),
        )

    def drive(self, pan: float, tilt: float) -> None:
        pan_code, tilt_code = self._codes[0].nearest(pan), self._codes[1].nearest(tilt)
        speeds = [(pan_code or 0) + 1, (tilt_code or 0) + 1]
        directions = [
            3 if pan_code is None else 2 if pan > 0 else 1,
            3 if tilt_code is None else 1 if tilt > 0 else 2,
        ]
        body = _DRIVE + bytes(speeds + directions)
        if not self._sent.is_repeat(body):
            self._command(body)
            self._sent.remember(body)

    def move_to(self, pan: float, tilt: float) -> None:
        self._sent.forget()
        place = _digits(pan * self._scales[0], self._pan_digits)
        place += _digits(tilt * self._scales[1], 4)
        pan_speed, tilt_speed = (max(len(codes.speeds) * 3 // 4, 1) for codes in self._codes)
        # Some models take one speed for both axes, and 00 in the tilt's place.
        first, second = (0, tilt_speed) if self._pan_digits == 5 else (tilt_speed, 0)
        try:
            self._command(_MOVE + bytes([pan_speed, first]) + place)
        except _Refusal as refusal:
            if refusal.code != _SYNTAX:
                raise
            self._command(_MOVE + bytes([pan_speed, second]) + place)

    def position(self) -> tuple[float, float]:
        digits = self._inquire(_ASK_POSITION, self._pan_digits + 4)
        return _number(digits[:-4]) / self._scales[0], _number(digits[-4:]) / self._scales[1]

    def halt(self) -> None:
        self._sent.forget()
        self._command(_STOP)

    def halt_now(self) -> None:
        self._sent.forget()
        self._framing.send(_STOP)

    def close(self) -> None:
        self._framing.link.close()

    def _begin(self) -> None:
        for reply in self._framing.replies(0.0):
            self._note(reply)
        self._framing.begin()

    def _note(self, reply: bytes) -> bool:
        """Track the two command sockets. Returns whether this ends an earlier command."""
        kind, socket = divmod(reply[0], 16)
        if kind == _ACK:
            self._busy.add(socket)
        elif socket in self._busy and (kind == _ERROR or len(reply) == 1):
            self._busy.discard(socket)
            if kind == _ERROR:
                self._sent.forget()
            return True
        return False

    def _clear(self) -> None:
        """Cancel the commands that occupy the sockets."""
        self._begin()
        self._framing.send(_CLEAR)
        for reply in self._framing.replies(self._timeout / _ATTEMPTS):
            if reply[0] >> 4 == _DONE:
                break
        self._busy.clear()

    def _command(self, body: bytes) -> None:
        """Send a command until the camera takes it. Each of ours is safe to repeat."""
        refusal: OSError = self._framing.link.silence("VISCA camera")
        for attempt in range(_ATTEMPTS):
            self._begin()
            if body != _STOP:
                self.check_cancelled()
            self._framing.send(body)
            code = self._outcome()
            if code == 0:
                return
            if code is not None:
                refusal = _refusal(body, code)
                if code not in (_BUFFER_FULL, _NOT_NOW):
                    break
                if attempt == 0 and body != _STOP:
                    time.sleep(_COMPLETION_WAIT)
                else:  # a long move is in the way
                    self._clear()
        raise refusal

    def _outcome(self) -> int | None:
        """0 if the command was taken, its error code if not, and None for silence."""
        for reply in self._framing.replies(self._timeout / _ATTEMPTS):
            kind, socket = divmod(reply[0], 16)
            if self._note(reply):
                continue
            if code := _error_code(reply):
                return code
            if kind == _DONE and len(reply) == 1:  # some makes send no ACK
                return 0
            if kind == _ACK and len(reply) == 1:
                # An error can still follow. A drive completes at once; a move does not.
                for later in self._framing.replies(_COMPLETION_WAIT):
                    if self._note(later) and later[0] & 0x0F == socket:
                        return _error_code(later)
                return 0
        return None

    def _inquire(self, body: bytes, *lengths: int) -> bytes:
        self._begin()
        for _ in range(_ATTEMPTS):
            self._framing.send(body)
            for reply in self._framing.replies(self._timeout / _ATTEMPTS):
                self._note(reply)
                data = reply[1:]
                sound = len(data) in lengths and (body != _ASK_POSITION or max(data) < 16)
                if reply[0] == _DONE << 4 and sound:
                    return data
                if reply[0] == _ERROR << 4 and (code := _error_code(reply)) not in (
                    0,
                    _BUFFER_FULL,
                ):
                    raise _refusal(body, code)
        raise self._framing.link.silence("VISCA camera")


def _error_code(reply: bytes) -> int:
    """0 unless this is a refusal. A cancellation is none: a newer command took over."""
    is_error = len(reply) == 2 and reply[0] >> 4 == _ERROR
    return reply[1] if is_error and reply[1] not in (_CANCELLED, _NO_SOCKET) else 0


def _refusal(body: bytes, code: int) -> _Refusal:
    reason = _ERRORS.get(code, f"error {code:02X}")
    refusal = _Refusal(f"the VISCA camera refused {body.hex(' ').upper()}: {reason}")
    refusal.code = code
    return refusal


def _digits(value: float, count: int) -> bytes:
    """Two's complement, four bits a byte."""
    bound = 16**count // 2
    whole = min(max(round(value), -bound), bound - 1)
    return bytes(whole >> shift & 0x0F for shift in range(4 * count - 4, -1, -4))


def _number(digits: bytes) -> int:
    value = int(digits.hex()[1::2], 16)
    return value - (1 << 4 * len(digits)) if digits[0] >= 8 else value
