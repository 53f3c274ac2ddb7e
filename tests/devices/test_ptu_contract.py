"""One contract for every pan-tilt driver, over its real transport."""

import contextlib
import math
import sys
import threading
import time
import traceback

import numpy as np
import pytest

from bayestrack import devices
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.pelco_d import PelcoEmulator
from tests.devices.emulators.visca import ViscaEmulator

UNITS = {
    "flir-serial": lambda: FlirEmulator("pty"),
    "flir-tcp": lambda: FlirEmulator("tcp"),
    "visca-serial": lambda: ViscaEmulator("pty"),
    "visca-udp": lambda: ViscaEmulator("udp"),
    "visca-tcp": lambda: ViscaEmulator("tcp"),
    "pelco-serial": lambda: PelcoEmulator("pty"),
    "pelco-tcp": lambda: PelcoEmulator("tcp"),
    "mavlink-udp": lambda: MavlinkEmulator("udp"),
    "mavlink-serial": lambda: MavlinkEmulator("pty"),
}
ONE_OF_EACH = ["flir-serial", "visca-udp", "pelco-serial", "mavlink-udp"]
one_of_each = pytest.mark.parametrize("unit", ONE_OF_EACH, indirect=True)
# Pieces of each protocol's own framing, among other bytes.
GARBAGE = b"\x00\xfa\xff\x01\x00\x59\x90\x50\x0f*\x8e!\xb0\xff\x90\xfd\x09\x13"


@pytest.fixture(params=UNITS)
def unit(request):
    with UNITS[request.param]() as emulator:
        yield emulator


def near(pair, expected, **tolerance):
    return tuple(pair) == pytest.approx(tuple(expected), **tolerance)


def test_a_whole_session(unit):
    with devices.open_ptu(unit.url) as ptu:
        assert isinstance(ptu, devices.PanTiltUnit)
        assert ptu.measures_position
        assert near(ptu.position(), (0, 0), abs=1e-3)
        for axis, motor in zip(ptu.limits, (unit.pan, unit.tilt), strict=True):
            assert near((axis.low, axis.high), (motor.low, motor.high), abs=1e-3)
        for velocity in [(0.2, 0.1), (-0.3, 0.0), (0.0, -0.15), (0.0, 0.0)]:
            ptu.set_velocity(*velocity)
            assert wait_until(lambda v=velocity: near(unit.velocity, v, rel=0.13))
        for goal in [(-0.15, 0.1), (0.1, -0.1)]:
            ptu.move_to(*goal)
            assert wait_until(lambda g=goal: near(unit.position, g, abs=1e-3) and not unit.moving)
            assert wait_until(lambda g=goal: near(ptu.position(), g, abs=1e-3))
        ptu.set_velocity(-0.1, 0.1)
        assert wait_until(lambda: unit.moving)
        ptu.stop()
        assert wait_until(lambda: not unit.moving)
        ptu.set_velocity(-0.1, 0.1)  # the same as before the stop
        assert wait_until(lambda: near(unit.velocity, (-0.1, 0.1), rel=0.13))
    assert wait_until(lambda: not unit.moving)
    assert not unit.faults
    ptu.close()
    ptu.stop()
    with pytest.raises(devices.DeviceError, match="closed"):
        ptu.set_velocity(0.1, 0.0)


@one_of_each
def test_commands_stay_within_the_limits(unit):
    with devices.open_ptu(unit.url) as ptu:
        pan, tilt = ptu.limits
        unit.tilt.place(tilt.low)
        ptu.set_velocity(-1e300, np.float32(1e9))
        assert wait_until(lambda: near(unit.velocity, (-pan.max_speed, tilt.max_speed), rel=1e-6))
        ptu.set_velocity(0.4 * pan.min_speed, -0.4 * tilt.min_speed)
        assert wait_until(lambda: not unit.moving)
        unit.tilt.place(tilt.high - 0.05)
        ptu.move_to(-50.0, 50.0)
        assert wait_until(lambda: unit.tilt.angle == pytest.approx(tilt.high, abs=1e-3))
    assert wait_until(lambda: not unit.moving)
    assert not unit.faults


@one_of_each
def test_a_bad_number_stops_the_unit_and_never_reaches_it(unit):
    with devices.open_ptu(unit.url) as ptu:
        for call, value, error in [
            (ptu.set_velocity, math.nan, ValueError),
            (ptu.set_velocity, -math.inf, ValueError),
            (ptu.move_to, math.nan, ValueError),
            (ptu.set_velocity, None, TypeError),
        ]:
            ptu.set_velocity(0.1, 0.0)
            assert wait_until(lambda: unit.moving)
            with pytest.raises(error):
                call(0.1, value)
            assert wait_until(lambda: not unit.moving)
    assert not unit.faults


@one_of_each
def test_inverted_axes(unit):
    unit.pan.place(0.3)
    unit.tilt.place(0.2)
    with devices.open_ptu(f"{unit.url}?invert_pan=true", invert_tilt=True) as ptu:
        assert near(ptu.position(), (-0.3, -0.2), abs=1e-3)
        assert ptu.limits[1].high == pytest.approx(-unit.tilt.low, abs=1e-3)
        ptu.set_velocity(0.2, 0.1)
        assert wait_until(lambda: near(unit.velocity, (-0.2, -0.1), rel=0.13))


@one_of_each
def test_opening_halts_a_unit_that_was_left_running(unit):
    unit.pan.run(0.01)
    with devices.open_ptu(unit.url):
        assert wait_until(lambda: not unit.moving)


def test_garbage_does_not_lose_the_frames(unit):
    unit.pan.place(-0.5)
    unit.garbage = GARBAGE
    if isinstance(unit, MavlinkEmulator):
        unit.garbage = GARBAGE[:-3]
        unit.inject(GARBAGE)
    with devices.open_ptu(unit.url) as ptu:
        for seed in range(3):
            unit.inject(np.random.default_rng(seed).bytes(300))
            assert near(ptu.position(), (-0.5, 0), abs=1e-3)
        ptu.set_velocity(0.2, 0.1)
        assert wait_until(lambda: near(unit.velocity, (0.2, 0.1), rel=0.13))


@one_of_each
def test_silence_times_out_and_the_unit_can_be_used_again(unit):
    with devices.open_ptu(unit.url, timeout=0.3) as ptu:
        unit.silent = True
        with pytest.raises(TimeoutError, match="no answer"):
            wait_until(lambda: not ptu.position())
        unit.pan.place(0.25)
        unit.silent = False
        assert near(ptu.position(), (0.25, 0), abs=1e-3)
        ptu.set_velocity(0.1, 0.0)
        assert wait_until(lambda: unit.moving)
        unit.silent = True
    assert wait_until(lambda: not unit.moving)


@one_of_each
def test_stop_overtakes_a_thread_that_waits_for_a_reply(unit):
    def ask():
        wait_until(lambda: ptu.position() and not unit.silent)

    with devices.open_ptu(unit.url, timeout=20) as ptu:
        ptu.set_velocity(0.01 + ptu.limits[0].min_speed, 0.0)
        assert wait_until(lambda: unit.moving)
        unit.silent = True
        threads = [threading.Thread(target=task) for task in (ask, ptu.stop)]
        for thread in threads:
            thread.start()
            time.sleep(0.05)
        assert wait_until(lambda: not unit.moving, 4)  # long before the reply is given up
        unit.catch_up()
        for thread in threads:
            thread.join()
        assert near(ptu.position(), unit.position, abs=0.02)


def is_under_way(thread):
    """Whether its command waits for its turn, is being sent, or is done."""
    frame = sys._current_frames().get(thread.ident)
    return frame is None or any(e.name in ("_turn", "send") for e in traceback.extract_stack(frame))


@one_of_each
def test_no_command_outlives_a_stop(unit):
    with devices.open_ptu(unit.url) as ptu:
        for _ in range(2):
            threads = [
                threading.Thread(target=ptu.set_velocity, args=(0.1 * k, 0.05)) for k in (1, 2, 3)
            ]
            unit.baud = 4800
            for thread in threads:
                thread.start()
            assert wait_until(lambda t=threads: all(map(is_under_way, t)))
            ptu.stop()
            for thread in threads:
                thread.join()
            assert wait_until(lambda: not unit.moving)
            unit.baud = None


@pytest.mark.parametrize("name", ["flir-serial", "visca-serial", "pelco-serial", "mavlink-serial"])
def test_an_unplugged_port_raises_and_closing_says_so(name, caplog, tmp_path):
    with contextlib.ExitStack() as stack:
        with UNITS[name]() as unit:
            port = tmp_path / "port"  # a pty's own name may go to another program
            port.symlink_to(unit.address)
            ptu = stack.enter_context(devices.open_ptu(f"{unit.scheme}:{port}"))
            port.unlink()
        with pytest.raises(devices.DeviceError, match=r"lost|cannot open"):
            ptu.set_velocity(0.1, 0.0)
    assert "may be moving" in caplog.text


@pytest.mark.parametrize("unit", ["flir-tcp", "visca-tcp", "pelco-tcp"], indirect=True)
def test_the_halt_gets_through_after_the_connection_drops(unit):
    with devices.open_ptu(unit.url) as ptu:
        ptu.set_velocity(0.1, 0.0)
        assert wait_until(lambda: unit.moving)
        unit.hang_up()
    assert wait_until(lambda: not unit.moving)
