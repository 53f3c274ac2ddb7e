"""`bayestrack devices check`"""

import re

import pytest

from bayestrack import io
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.pelco_d import PelcoEmulator
from tests.devices.emulators.rtsp import numbered_picture
from tests.devices.emulators.visca import ViscaEmulator
from tests.devices.emulators.xsens import XsensEmulator


@pytest.fixture(autouse=True)
def _quick_moves(monkeypatch):
    monkeypatch.setattr("bayestrack.cli._device_checks._NUDGE_SPEED", 0.5)
    monkeypatch.setattr("bayestrack.cli._device_checks._SETTLING", 0.01)


def test_it_only_reads_unless_asked_to_move(cli):
    with FlirEmulator() as unit:
        unit.tilt.place(unit.tilt.high)
        result = cli("devices", "check", unit.url)
        assert result.code == 0
        assert "pan: -159.0 to 158.9 deg, 1.6 to 149.2 deg/s" in result.out
        assert "pan 0.00 deg, tilt 31.06 deg" in result.out
        assert not any(re.match(r"[PT][SP]-?\d", command) for command in unit.commands)
        result = cli("devices", "check", unit.url, "--move")
        assert result.code == 0
        assert re.search(r"pan: asked for \S+ deg right; it reports \S+ deg right", result.out)
        assert re.search(r"tilt: asked for \S+ deg down; it reports \S+ deg down", result.out)
        assert "turned left, add the setting invert_pan=true" in result.out
        assert not unit.moving and not unit.faults


def test_a_wrong_sign_and_a_stuck_axis_fail(cli):
    with ViscaEmulator() as unit:
        unit.tilt.run = lambda _: None
        result = cli("devices", "check", f"{unit.url}?counts_per_deg=-14.4,14.4", "--move")
    assert result.code == 1
    assert "pan position runs against the motion" in result.err
    assert "tilt axis did not move" in result.err


def test_a_unit_that_never_replies_claims_no_measurement(cli):
    with PelcoEmulator(replies=False) as unit:
        result = cli("devices", "check", f"{unit.url}?timeout=0.05", "--move")
    assert result.code == 0
    assert "no reply" in result.out and "it reports" not in result.out


def test_a_gyro(cli):
    with XsensEmulator() as sensor:
        sensor.rates = (0, 0, 1)
        result = cli("devices", "check", f"{sensor.url}?mount=flu", "--seconds", 0.05)
        assert "yaw (nose right): mean -57.30 deg/s" in result.out
        assert "--move is for pan-tilt units" in cli("devices", "check", sensor.url, "--move").err


def test_a_vehicle_is_tried_in_both_roles(cli):
    with MavlinkEmulator() as vehicle:
        both = cli("devices", "check", vehicle.url, "--seconds", 0)
        assert "stabilised" in both.out and "yaw" in both.out and not both.err
        vehicle.results[1001] = 4
        one = cli("devices", "check", vehicle.url, "--seconds", 0)
        assert one.code == 0 and "not usable as a pan-tilt unit" in one.err
        assert cli("devices", "check", f"{vehicle.url}?color=red").code == 1


def test_a_camera_and_an_unknown_scheme(cli, tmp_path):
    with io.write_video(tmp_path / "clip.mp4", 30) as write:
        write(numbered_picture(0))
    assert "frames: 320x240, only one" in cli("devices", "check", tmp_path / "clip.mp4").out
    result = cli("devices", "check", "onvif:x")
    assert result.code == 1 and "flir, visca" in result.err
