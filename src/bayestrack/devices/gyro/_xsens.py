"""Xsens motion trackers that send MTData2."""

import contextlib
import struct

from bayestrack.devices._address import parse_address
from bayestrack.devices._feed import Source
from bayestrack.devices._link import Link, open_stream
from bayestrack.devices._settings import Count, Positive, Switch, Whole
from bayestrack.devices.gyro._driver import sample
from bayestrack.devices.gyro._xbus import Decoder, encode, rate_of_turn
from bayestrack.devices.protocols import DeviceError, GyroSample

_MEASURE, _CONFIG, _LEGACY_DATA, _DATA, _WAKE_UP, _ERROR = 0x10, 0x30, 0x32, 0x36, 0x3E, 0x42
_SET_OUTPUT = 0xC0
_RATE_OF_TURN = 0x8020
_USUAL_RATES = (200, 100)  # the MTi 1-series stops at 100 Hz
_ERRORS = {0x03: "invalid rate", 0x04: "invalid message", 0x21: "invalid parameter"}
_LEGACY = "it is a legacy MTi or MTx, which sends MTData; only units with MTData2 are supported"


class _Refusal(DeviceError):
    pass


class Xsens(Source[GyroSample]):
    _link: Link

    def __init__(
        self,
        address: str,
        *,
        baud: Count = 115200,
        rate: Whole = 0,
        configure: Switch = True,
        timeout: Positive = 2.0,
    ) -> None:
        if rate > 2000:
            raise ValueError(f"an Xsens unit's rate is at most 2000 Hz, not {rate}")
        self.name, self.timeout = f"the Xsens gyro at {address}", timeout
        self._address, self._baud = parse_address(address), baud
        self._rates, self._configure = (rate,) if rate else _USUAL_RATES, configure
        self._decoder = Decoder()
        self._heard: set[int] = set()
        self._stack = contextlib.ExitStack()

    def open(self) -> None:
        self._link = open_stream(self._address, self._baud)
        self._stack.callback(self._link.close)
        if not self._configure:
            self._link.write(encode(_MEASURE))
            return
        try:
            self._request(_CONFIG)
        except TimeoutError:
            if _DATA not in self._heard:  # else it is wired to talk only, and that will do
                raise
            return
        try:
            self._set_output()
        finally:
            self._request(_MEASURE)  # whatever happened, do not leave it mute

    def fetch(self) -> GyroSample | None:
        newest = None
        frames = self._decoder.feed(self._link.read(0.05))
        for message_id, data in frames:
            if message_id == _DATA and (rates := rate_of_turn(data)):
                newest = sample(rates) or newest
        # A wake-up goes unanswered: a unit that has restarted then resumes its stored set-up.
        if newest is None:
            for message_id, data in frames:
                if message_id == _ERROR:
                    raise DeviceError(f"it reports {_describe(data)}")
                if message_id == _LEGACY_DATA:
                    raise DeviceError(_LEGACY)
        return newest

    def close(self) -> None:
        self._stack.close()

    def _set_output(self) -> None:
        for rate in self._rates:
            try:
                return self._request(_SET_OUTPUT, struct.pack(">HH", _RATE_OF_TURN, rate))
            except _Refusal as refusal:
                reason = _LEGACY if _LEGACY_DATA in self._heard else f"it reports {refusal}"
        raise DeviceError(f"{self.name} refused to send its rate of turn at {rate} Hz: {reason}")

    def _request(self, message_id: int, data: bytes = b"") -> None:
        for _ in range(4):
            self._link.write(encode(message_id, data))
            for chunk in self._link.chunks(self.timeout / 4):
                for answer, content in self._decoder.feed(chunk):
                    self._heard.add(answer)
                    if answer == message_id + 1 or (message_id, answer) == (_MEASURE, _DATA):
                        return
                    if answer == _WAKE_UP:
                        self._link.write(encode(_WAKE_UP + 1) + encode(message_id, data))
                    # A streaming unit reports overflows, which answer nothing.
                    elif answer == _ERROR and message_id == _SET_OUTPUT:
                        raise _Refusal(_describe(content))
        raise self._link.silence("Xsens gyro")


def _describe(error: bytes) -> str:
    code = error[0] if error else 0
    return f"error {code:#04x}" + (f" ({_ERRORS[code]})" if code in _ERRORS else "")
