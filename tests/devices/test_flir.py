import math
import threading

import pytest

from bayestrack import devices
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.flir import FlirEmulator

STEP = math.radians(185.1428 / 3600)


@pytest.mark.parametrize(
    "state", [{"echo": False}, {"verbose": False}, {"ending": "\r"}, {"baud": 9600}]
)
def test_any_starting_state(state):
    with FlirEmulator(**state) as unit:
        unit.pending = b"PS1"  # half a command, left by another program
        unit.pan.place(2500 * STEP)
        with devices.open_ptu(unit.url) as ptu:
            assert ptu.position() == pytest.approx((2500 * STEP, 0))
            assert ptu.limits[0] == devices.AxisLimits(
                *(pytest.approx(count * STEP) for count in (-3091, 3090, 2902, 31))
            )
    assert not unit.echo and not unit.verbose


def test_commands_on_the_wire():
    with FlirEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        unit.commands.clear()
        ptu.set_velocity(100 * STEP, 100 * STEP)  # tilt has half the step
        ptu.set_velocity(-20 * STEP, 5 * STEP)
        ptu.move_to(2500 * STEP, 0)
        ptu.move_to(0, 10 * STEP)
        assert " ".join(unit.commands) == (
            "CV PS-100 TS200 PS31 TS0 H CI PS1451 TS1451 PP-2500 TP0 PP0 TP20"
        )


def test_limit_hits_stray_lines_and_late_replies_do_not_shift_the_answers():
    with FlirEmulator() as unit, devices.open_ptu(unit.url, timeout=0.3) as ptu:
        unit.pan.place(-7 * STEP)
        for unit.garbage in (b"!P", b"!T\r\n", b"* PTU is in Independent Mode\r\n", b"*\r\n"):
            assert ptu.position() == pytest.approx((-7 * STEP, 0))
        unit.garbage, unit.silent, count = b"", True, len(unit.commands)

        def answer_late():
            wait_until(lambda: len(unit.commands) > count + 1)
            unit.catch_up()

        thread = threading.Thread(target=answer_late)
        thread.start()
        assert ptu.position() == pytest.approx((-7 * STEP, 0))
        thread.join()


def test_it_backs_away_from_a_limit():
    with FlirEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        unit.pan.place(unit.pan.high - 0.01)
        ptu.set_velocity(1.0, 0.0)
        assert wait_until(lambda: unit.axes["P"].at_limit)
        ptu.set_velocity(-0.1, 0.0)
        assert wait_until(lambda: ptu.position()[0] < unit.pan.high - 0.002)


def test_a_refusal_is_quoted_and_halts_the_other_axis():
    with FlirEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        unit.refuse = {"TS": "Tilt speed cannot exceed 10 positions/sec"}
        with pytest.raises(devices.DeviceError, match="cannot exceed 10"):
            ptu.set_velocity(0.1, 0.1)
        assert wait_until(lambda: not unit.moving)
        unit.refuse, unit.pending = {}, b"\x93"  # noise on the way there
        ptu.set_velocity(0.1, 0.1)
        assert unit.velocity == pytest.approx((0.1, 0.1), rel=0.01)


def test_homing():
    with FlirEmulator() as unit:
        unit.homed = False
        with pytest.raises(devices.DeviceError, match="home=true"):
            devices.open_ptu(unit.url)
        with devices.open_ptu(f"{unit.url}?home=true") as ptu:
            assert ptu.limits[0].high > 2


def test_it_waits_for_a_unit_that_is_still_starting():
    with FlirEmulator() as unit:
        unit.silent = True

        def start_up():
            wait_until(lambda: unit.commands)
            unit.inject(b"!T!T")
            wait_until(lambda: len(unit.commands) > 5)
            unit.inject(b"!P!P*\r\n")
            unit.catch_up()

        thread = threading.Thread(target=start_up)
        thread.start()
        with devices.open_ptu(unit.url, timeout=0.2) as ptu:
            assert ptu.position() == (0, 0)
        thread.join()


def test_a_unit_that_never_answers():
    with FlirEmulator() as unit:
        unit.silent = True
        with pytest.raises(TimeoutError, match="9600 baud"):
            devices.open_ptu(unit.url, timeout=0.02)
