"""A played file and two emulators for docs/follow.md."""

from bayestrack import io
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.xsens import XsensEmulator
from tests.follow.test_command import view


def prepare(stack, request):
    with io.write_video("film.mp4", 15) as write:
        for _ in range(20):
            write(view())
    monkeypatch = request.getfixturevalue("monkeypatch")
    monkeypatch.setenv("CAMERA", "film.mp4")
    monkeypatch.setenv("PTU", stack.enter_context(FlirEmulator("tcp")).url)
    monkeypatch.setenv("GYRO", stack.enter_context(XsensEmulator("tcp")).url)
