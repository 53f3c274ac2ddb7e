"""Puts emulators behind the ports that docs/devices.md names."""

import serial

from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.xsens import XsensEmulator
from tests.devices.fakes import FakeV4l2


def prepare(stack, request):
    monkeypatch = request.getfixturevalue("monkeypatch")
    ports = {
        "/dev/ttyUSB0": stack.enter_context(FlirEmulator()).address,
        "/dev/ttyUSB1": stack.enter_context(XsensEmulator()).address,
    }
    real = serial.serial_for_url
    monkeypatch.setattr(serial, "serial_for_url", lambda port, *a, **k: real(ports[port], *a, **k))
    monkeypatch.setattr("bayestrack.cli._device_checks._NUDGE_SPEED", 0.5)
    FakeV4l2(monkeypatch)
