import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayestrack import devices
from bayestrack.devices.ptu._visca import _digits, _number
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.visca import SPEEDS, ViscaEmulator, to_digits


def last(unit):
    return unit.packets[-1].hex(" ").upper()


@given(st.sampled_from([4, 5]), st.integers(-(2**15), 2**15 - 1))
def test_positions_are_twos_complement(count, value):
    assert _digits(value, count) == to_digits(value, count)
    assert _number(_digits(value, count)) == value


def test_published_packets():
    with ViscaEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        assert [packet.hex() for packet in unit.packets[:2]] == ["883001ff", "81010001ff"]
        ptu.set_velocity(100, 100)
        assert last(unit) == "81 01 06 01 18 14 02 01 FF"
        ptu.set_velocity(-math.radians(22), 0)
        assert last(unit) == "81 01 06 01 0C 01 01 03 FF"
        ptu.move_to(math.radians(-100), math.radians(25))
        assert last(unit).endswith("0F 0A 06 00 00 01 06 08 FF")
        ptu.stop()
        assert last(unit) == "81 01 06 01 01 01 03 03 FF"
        for code, speed in enumerate(SPEEDS, 1):
            ptu.set_velocity(math.radians(speed), 0)
            assert unit.packets[-1][4] == code
    assert not unit.faults


@pytest.mark.parametrize(
    ("model", "query"),
    [
        ("evi-d70", "?model=EVI-D70"),
        ("brc-h700", ""),  # its five digits give it away
        ("evi-d70", "?counts_per_deg=13.335,13.333&pan_range_deg=-170,170&tilt_range_deg=-30,90"),
    ],
)
def test_models(model, query):
    with ViscaEmulator(model=model) as unit, devices.open_ptu(unit.url + query) as ptu:
        unit.pan.place(-2.9)
        unit.tilt.place(1.5)
        assert ptu.position() == pytest.approx((-2.9, 1.5), abs=1e-3)
        ptu.move_to(-2.95, 1.55)
        assert wait_until(lambda: unit.position == pytest.approx((-2.95, 1.55), abs=1e-3))
    assert not unit.faults


def test_another_make_on_a_chain():
    with ViscaEmulator(camera=3) as unit:
        unit.sends_ack = unit.knows_top_speeds = False
        unit.one_speed = True
        with devices.open_ptu(unit.url, address=3, pan_speeds_deg=(1, 50)) as ptu:
            assert ptu.limits[0].max_speed == pytest.approx(math.radians(50))
            ptu.set_velocity(0, -0.2)
            assert unit.velocity[1] < 0
            ptu.move_to(0.01, unit.tilt.angle)
            assert wait_until(lambda: unit.pan.angle > 0.009)
        with pytest.raises(TimeoutError, match="VISCA"):
            devices.open_ptu(unit.url, timeout=0.05)
    assert not unit.faults


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (["90 60 02 FF"], "syntax"),
        (["90 61 41 FF"] * 4, "not executable"),
        (["90 41 FF 90 61 41 FF"] * 4, "not executable"),
        (["90 60 03 FF"] * 2, None),
        (["90 62 04 FF 90 41 FF 90 51 FF"], None),
    ],
)
def test_error_replies(errors, message):
    with ViscaEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        unit.errors = list(map(bytes.fromhex, errors))
        if message:
            with pytest.raises(devices.DeviceError, match=message):
                ptu.set_velocity(0.2, 0)
        else:
            ptu.set_velocity(0.2, 0)
        assert not unit.errors
        ptu.set_velocity(-0.2, 0)
        assert wait_until(lambda: unit.velocity[0] < 0)


@pytest.mark.parametrize("blocks", [False, True])
def test_a_move_can_be_stopped_and_completions_interleave(blocks):
    with ViscaEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        unit.moves_block, unit.completion_delay = blocks, 0.08
        ptu.move_to(1.7, 0)
        ptu.stop()
        assert not unit.moving
        for speed in (0.1, 0.2, 0.3):
            ptu.set_velocity(-speed, 0)
            assert unit.velocity[0] == pytest.approx(-speed, rel=0.1)
            assert ptu.position()[1] == 0


def test_udp_resets_retransmits_and_follows_a_restart():
    with ViscaEmulator("udp") as unit, devices.open_ptu(f"visca:127.0.0.1:{unit.port}") as ptu:
        assert unit.received.startswith(bytes.fromhex("02 00 00 01 00 00 00 01 01"))
        unit.lose = 1
        ptu.set_velocity(0.2, 0)
        assert unit.moving
        unit.sequence = 5000  # another controller has been here
        ptu.stop()
        assert not unit.moving
    assert not unit.faults


def test_a_camera_that_answers_to_the_visca_port():
    with ViscaEmulator("udp", host="127.0.0.77", port=52381) as unit:
        unit.reply_port = 52381
        with devices.open_ptu("visca:127.0.0.77") as ptu:
            assert ptu.position() == (0, 0)


def test_bare_packets_over_udp():
    with ViscaEmulator("udp", header=False) as unit:
        with devices.open_ptu(f"{unit.url}?header=false") as ptu:
            assert ptu.position() == (0, 0)
        assert not unit.faults
