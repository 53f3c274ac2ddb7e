import math
import time

import pytest

from bayestrack import devices
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.pelco_d import PelcoEmulator


def has(unit, frame):
    return wait_until(lambda: bytes.fromhex(frame) in unit.frames)


def test_published_frames():
    with PelcoEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        assert has(unit, "FF 01 00 00 00 00 01") and has(unit, "FF 01 00 51 00 00 52")
        ptu.set_velocity(-100, 0)
        assert has(unit, "FF 01 00 04 3F 00 44")
        ptu.set_velocity(math.radians(0.5 + 79.5 * 0x20 / 63), 0)
        assert has(unit, "FF 01 00 02 20 00 23")
        ptu.set_velocity(0, 100)
        assert has(unit, "FF 01 00 08 00 3F 48")
        ptu.move_to(math.radians(45), math.radians(30))
        assert has(unit, "FF 01 00 4B 11 94 F1") and has(unit, "FF 01 00 4D 80 E8 B6")


@pytest.mark.parametrize("count", [0x00FF, 0x59FF, 0x00A5, 35999, 18001])
def test_ff_inside_a_frame_and_the_wrap(count):
    with PelcoEmulator() as unit, devices.open_ptu(unit.url, pan_clockwise=False) as ptu:
        unit.pan.place(math.radians(count / 100))
        unit.tilt.place(math.radians(-45))
        unit.garbage = bytes.fromhex("FF 01 00 59 FF 02 00 59 00 01 5C FF 01 00 51 00 00 52")
        pan = -math.remainder(math.radians(count / 100), math.tau)
        assert ptu.position() == pytest.approx((pan, math.radians(-45)))


def test_a_unit_that_never_replies_is_driven_and_reckoned():
    with PelcoEmulator(replies=False, unit=9) as unit:
        with devices.open_ptu(f"{unit.url}?address=9&tilt_range_deg=-5,1&timeout=0.1") as ptu:
            assert not ptu.measures_position
            start = time.monotonic()
            ptu.set_velocity(-0.2, 0.5)
            time.sleep(0.1)
            ptu.stop()
            pan, tilt = ptu.position()
            assert 0.1 * 0.18 < -pan < (time.monotonic() - start) * 0.22
            assert tilt == math.radians(1)
            assert wait_until(lambda: unit.pan.angle < 0 and not unit.moving)
            ptu.move_to(0.5, 0)
            assert ptu.position() == (0.5, 0)
            unit.catch_up()
            assert wait_until(lambda: ptu.position() and ptu.measures_position)
        unit.silent = True
        with pytest.raises(TimeoutError):
            devices.open_ptu(unit.url, replies=True, timeout=0.02)


def test_a_velocity_is_repeated_before_the_unit_gives_it_up():
    with PelcoEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        ptu.set_velocity(0.1, 0)
        assert wait_until(lambda: sum(frame[3] == 2 for frame in unit.frames) >= 2)


def test_commands_do_not_pile_up_on_a_slow_line():
    with PelcoEmulator() as unit, devices.open_ptu(unit.url, baud=2400, replies=False) as ptu:
        start = time.monotonic()
        for step in range(1, 7):
            ptu.set_velocity(0.1 * step, 0)
        assert time.monotonic() - start >= 5 * 70 / 2400


@pytest.mark.parametrize("replies", [True, False])
def test_pan_is_reported_inside_a_range_that_passes_half_a_turn(replies):
    with (
        PelcoEmulator() as unit,
        devices.open_ptu(unit.url, pan_range_deg=(0, 350), replies=replies) as ptu,
    ):
        unit.pan.place(4.0)
        ptu.move_to(4.0, 0.0)
        assert ptu.position()[0] == pytest.approx(4.0, abs=1e-3)
