"""The InvenSense MPU-6050 on an I2C bus."""

import contextlib
import math
import re
import struct
import time

from bayestrack.devices._extras import import_extra
from bayestrack.devices._feed import Metronome, Source
from bayestrack.devices._settings import Count, Positive, Whole, choose
from bayestrack.devices.gyro._driver import sample
from bayestrack.devices.protocols import DeviceError, GyroSample

_DIVIDER, _FILTER, _RANGE, _RATES, _POWER, _IDENTITY = 0x19, 0x1A, 0x1B, 0x43, 0x6B, 0x75
_RESET, _SLEEP, _WAKE_ON_GYRO_CLOCK = 0x80, 0x40, 0x01
_RANGES = {250: (0x00, 131.0), 500: (0x08, 65.5), 1000: (0x10, 32.8), 2000: (0x18, 16.4)}
_FILTERS = {256: 0, 188: 1, 98: 2, 42: 3, 20: 4, 10: 5, 5: 6}
# Boards sold under this name also carry other chips, with the same gyro registers.
_IDENTITIES = (0x68, 0x70, 0x98)


class Mpu6050(Source[GyroSample]):
    timeout = 1.0

    def __init__(
        self,
        bus: str,
        *,
        address: Whole = 0x68,
        rate: Positive = 200.0,
        range_deg: Count = 1000,
        bandwidth: Count = 98,
        identity: Whole = 0x68,
    ) -> None:
        number = re.fullmatch(r"/*(?:i2c-)?(\d*)", bus)
        self._path = f"/dev/i2c-{number[1] or 1}" if number else re.sub("^/+", "/", bus)
        # Data sheets write the addresses 0x68 and 0x69 without their prefix.
        self._address = {68: 0x68, 69: 0x69}.get(address, address)
        self._identities = (*_IDENTITIES, identity)
        self.name = f"the MPU-6050 at {self._address:#04x} on {self._path}"
        range_code, counts_per_deg = choose("range_deg", range_deg, _RANGES)
        filter_code = choose("bandwidth", bandwidth, _FILTERS)
        base = 1000 if filter_code else 8000
        if not base / 256 <= rate <= 1000:
            raise ValueError(f"the setting rate takes {base / 256:.3g} to 1000 Hz, not {rate:g}")
        divider = round(base / rate) - 1
        self._registers = {_FILTER: filter_code, _DIVIDER: divider, _RANGE: range_code}
        self._scale = math.radians(1 / counts_per_deg)
        self._metronome = Metronome(base / (divider + 1))
        self._stack = contextlib.ExitStack()

    def open(self) -> None:
        smbus = import_extra("smbus2", "smbus2")
        try:
            self._bus = self._stack.enter_context(smbus.SMBus(self._path))
            found = self._bus.read_byte_data(self._address, _IDENTITY)
        except OSError as error:
            raise DeviceError(
                f"cannot reach {self.name}: {error}; check the wiring and the bus, and add the "
                "setting address=0x69 if AD0 is high"
            ) from error
        if found not in self._identities:
            raise DeviceError(
                f"{self.name} is another chip, with identity {found:#04x}; if its gyro registers "
                f"are the same, add the setting identity={found:#04x}"
            )
        self._write(_POWER, _RESET)
        time.sleep(0.1)
        self._stack.callback(self._write, _POWER, _SLEEP)
        self._wake()

    def fetch(self) -> GyroSample | None:
        self._metronome.wait()
        block = bytes(self._bus.read_i2c_block_data(self._address, _RATES, 6))
        # After a dip in its power the chip is asleep, and reads as a vehicle at perfect rest.
        if not any(block) and self._bus.read_byte_data(self._address, _POWER) & _SLEEP:
            self._wake()
            return None
        return sample(tuple(count * self._scale for count in struct.unpack(">3h", block)))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._stack.close()

    def _wake(self) -> None:
        self._write(_POWER, _WAKE_ON_GYRO_CLOCK)
        for register, value in self._registers.items():
            self._write(register, value)
        time.sleep(0.05)  # the gyro takes 30 ms to start

    def _write(self, register: int, value: int) -> None:
        self._bus.write_byte_data(self._address, register, value)
