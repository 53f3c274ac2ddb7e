import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayestrack import devices
from bayestrack.devices.gyro._xbus import Decoder, encode, rate_of_turn
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.xsens import XsensEmulator, frame, item

CAPTURED = bytes.fromhex("FA FF 36 0F 80 40 0C 3B 8B BC 00 BB E2 4F 00 3B 4E 4A 00 AF")


def test_published_frames():
    assert [encode(0x30).hex(), encode(0x10).hex()] == ["faff3000d1", "faff1000f1"]
    setup = bytes.fromhex("FA FF C0 0C 40 20 00 64 80 20 00 64 C0 20 00 64 29")
    assert encode(0xC0, setup[4:-1]) == setup
    reply = bytes.fromhex("FA FF C1 08 10 20 FF FF 10 60 FF FF 9C")
    assert Decoder().feed(reply) == [(0xC1, reply[4:-1])]
    mti_300 = bytes.fromhex("80 20 0C BB B1 7D 81 BB 96 32 00 3C 01 E8 41")
    assert rate_of_turn(mti_300) == pytest.approx((-0.00541657, -0.0045836, 0.00792891), abs=1e-8)


def test_a_captured_frame_over_a_line_that_only_talks():
    with XsensEmulator() as sensor:
        sensor.deaf, sensor.tick = True, lambda: sensor.send(CAPTURED)
        for settings in ({"timeout": 0.4}, {"configure": False}):
            with devices.open_gyro(sensor.url, **settings) as gyro:
                expected = [0.00426435, -0.00690639, 0.00314772]
                assert gyro.read().rates == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("identifier", "value"),
    [
        (0x8024, struct.pack(">3f", 1.5, -0.25, 0)),
        (0x8023, struct.pack(">3d", 1.5, -0.25, 0)),
        (0x8021, bytes.fromhex("00180000 FFFC0000 00000000")),
        (0x8022, bytes.fromhex("800000000001 C0000000FFFF 000000000000")),
    ],
)
def test_number_formats_among_unknown_items(identifier, value):
    unknown = item(0x7770, b"\x80\x20\x0c" * 80)
    ((_, data),) = Decoder().feed(frame(0x36, unknown + item(identifier, value) + unknown))
    assert rate_of_turn(data) == (1.5, -0.25, 0)
    assert rate_of_turn(unknown + item(identifier, value)[:-1]) is None


@given(
    st.lists(st.sampled_from([b"\xfa", b"\xff", b"\xfa\xff\x36", b"\x07", b"\xf0", CAPTURED[:9]])),
    st.integers(1, 30),
)
def test_frames_are_found_after_any_garbage_in_any_pieces(garbage, size):
    stream, decoder = b"".join(garbage) + CAPTURED * 20, Decoder()
    found = [f for at in range(0, len(stream), size) for f in decoder.feed(stream[at : at + size])]
    assert found[-1] == (0x36, CAPTURED[4:-1])
    assert found.count(found[-1]) in range(7, 21)  # one in 256 false starts has a sound checksum


def test_a_false_long_frame_delays_nothing():
    assert len(Decoder().feed(b"\xfa\xff\x36\xff\x07\x00" + CAPTURED)) == 1


def test_set_up_of_a_slow_unit_that_has_just_been_powered():
    with XsensEmulator(top_rate=100) as sensor:
        sensor.just_powered, sensor.measuring = True, False
        with devices.open_gyro(sensor.url):
            assert sensor.outputs == {0x8020: 100}
        with pytest.raises(devices.DeviceError, match=r"400 Hz.*invalid parameter"):
            devices.open_gyro(sensor.url, rate=400)
        assert sensor.measuring
    assert not sensor.faults


def test_an_error_frame_explains_the_silence():
    with XsensEmulator() as sensor, devices.open_gyro(sensor.url) as gyro:
        sensor.tick = lambda: sensor.send(frame(0x42, b"\x29"))
        with pytest.raises(TimeoutError, match="error 0x29"):
            wait_until(lambda: not gyro.read(0.5))


def test_legacy_and_absent_units():
    with XsensEmulator(legacy=True) as sensor:
        for settings in ({}, {"configure": False, "timeout": 0.5}):
            with pytest.raises(OSError, match="legacy"):
                devices.open_gyro(sensor.url, **settings)
        sensor.silent = True
        with pytest.raises(TimeoutError, match="115200 baud"):
            devices.open_gyro(sensor.url, timeout=0.05)
