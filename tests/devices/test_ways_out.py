"""The motors stop however the program ends."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from bayestrack import _signals, devices
from bayestrack.devices import _lifetime
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.pelco_d import PelcoEmulator
from tests.devices.emulators.visca import ViscaEmulator

# No `with` block and no handler: the defaults alone have to do it.
START = """
import os, signal, sys, threading, time
from bayestrack import _signals, devices
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGTSTP, signal.SIG_DFL)
units = [devices.open_ptu(url) for url in sys.argv[1:]]
def drive():
    for step in range(10**9):
        for unit in units:
            unit.set_velocity(0.04 + 0.02 * (step % 2), 0.0)
for unit in units:
    unit.set_velocity(0.04, 0.0)
"""
THREAD = "thread = threading.Thread(target=drive); thread.start(); print(flush=True); "
DAEMON = THREAD.replace("drive", "drive, daemon=True")
FORK = """
if os.fork() == 0:
    sys.exit()
os.wait(); print(flush=True); input()
"""


@pytest.mark.parametrize(
    ("ending", "number", "code"),
    [
        ("print(flush=True); input()", None, 0),
        ("print(flush=True); input(); 1 / 0", None, 1),
        ("print(flush=True); drive()", signal.SIGINT, -signal.SIGINT),
        ("print(flush=True); drive()", signal.SIGTERM, 143),
        (THREAD + "time.sleep(99)", signal.SIGHUP, 129),
        (THREAD + "time.sleep(99)", signal.SIGINT, -signal.SIGINT),
        ("print(flush=True); input()", signal.SIGTSTP, 0),
        (DAEMON + "input()", signal.SIGTSTP, 0),
        (FORK, None, 0),
    ],
    ids=[
        "end",
        "exception",
        "ctrl-c",
        "sigterm",
        "thread-sighup",
        "thread-ctrl-c",
        "ctrl-z",
        "thread-ctrl-z",
        "fork",
    ],
)
def test_every_unit_stops(ending, number, code):
    with (
        FlirEmulator() as flir,
        ViscaEmulator() as visca,
        PelcoEmulator() as pelco,
        MavlinkEmulator() as gimbal,
    ):
        units = (flir, visca, pelco, gimbal)
        gimbal.rate_timeout = pelco.motion_timeout = 1e9
        command = [sys.executable, "-c", START + ending, *(unit.url for unit in units)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, **pipes) as process:
            try:
                assert process.stdout.readline()
                assert wait_until(lambda: all(unit.moving for unit in units))
                if number:
                    process.send_signal(number)
                if number == signal.SIGTSTP:
                    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
                    assert wait_until(lambda: not any(unit.moving for unit in units))
                    process.send_signal(signal.SIGCONT)
                _, errors = process.communicate(b"\n", timeout=30)
            finally:
                process.kill()
        assert process.returncode == code, errors
        assert wait_until(lambda: not any(unit.moving for unit in units))


def test_handlers_are_borrowed_and_given_back():
    def own(*_):
        pass

    before = signal.signal(signal.SIGTERM, signal.SIG_DFL), signal.signal(signal.SIGHUP, own)
    try:
        with FlirEmulator() as unit, pytest.raises(SystemExit), devices.open_ptu(unit.url) as ptu:
            assert signal.getsignal(signal.SIGHUP) is own
            assert signal.getsignal(signal.SIGTERM) is _signals._on_signal
            ptu.set_velocity(0.1, 0.0)
            os.kill(os.getpid(), signal.SIGTERM)
        assert not unit.moving
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    finally:
        signal.signal(signal.SIGTERM, before[0])
        signal.signal(signal.SIGHUP, before[1])


@pytest.mark.parametrize("where", ["thread", "prompt"])
def test_an_uncaught_exception_halts_a_process_that_lives_on(where, monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "excepthook", lambda *details: reported.append(details))
    monkeypatch.setattr(threading, "excepthook", reported.append)
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    _lifetime._hook_exceptions.cache_clear()
    with FlirEmulator() as unit, devices.open_ptu(unit.url) as ptu:
        ptu.set_velocity(0.1, 0.0)
        if where == "thread":
            threading.Thread(target=lambda: 1 / 0).start()
        else:
            sys.excepthook(KeyboardInterrupt, KeyboardInterrupt(), None)
        assert wait_until(lambda: reported and not unit.moving)
        ptu.set_velocity(0.1, 0.0)
        assert unit.moving


def test_a_handler_may_call_stop_in_the_middle_of_a_command():
    def interrupt():
        wait_until(lambda: unit.commands[-1].startswith("PS"))
        unit.silent = False
        os.kill(os.getpid(), signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, lambda *_: ptu.stop())
    try:
        with FlirEmulator() as unit, devices.open_ptu(unit.url) as ptu:
            ptu.set_velocity(0.0, 0.0)
            unit.silent = True
            thread = threading.Thread(target=interrupt)
            thread.start()
            ptu.set_velocity(0.1, 0.1)
            thread.join()
            assert not unit.moving
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_an_unconfirmed_halt_is_reported_and_hides_no_error(caplog):
    with FlirEmulator() as unit, pytest.raises(ZeroDivisionError):  # noqa: SIM117
        with devices.open_ptu(unit.url, timeout=0.2):
            unit.silent = True
            raise ZeroDivisionError
    assert "may be moving" in caplog.text


def test_a_ctrl_c_that_is_caught_halts_as_in_a_notebook():
    before = signal.getsignal(signal.SIGINT)
    try:
        with FlirEmulator() as unit, devices.open_ptu(unit.url) as ptu:
            for _ in range(2):
                signal.signal(signal.SIGINT, signal.default_int_handler)  # as before each cell
                ptu.set_velocity(0.1, 0.0)
                assert unit.moving
                with pytest.raises(KeyboardInterrupt):
                    signal.raise_signal(signal.SIGINT)
                assert wait_until(lambda: not unit.moving)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
