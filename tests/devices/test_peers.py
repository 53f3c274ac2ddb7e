"""Other people's clients drive the emulators, and the drivers agree with what they did."""

import gc
import math
import socket

import pytest
from pymavlink.dialects.v20 import common

from bayestrack import devices
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.pelco_d import PelcoEmulator
from tests.devices.emulators.visca import ViscaEmulator


def our_reading(unit):
    assert wait_until(lambda: not any(unit.velocity))
    assert not unit.faults
    with devices.open_ptu(unit.url) as ptu:
        return [math.degrees(angle) for angle in ptu.position()]


def test_flirptu():
    peer = pytest.importorskip("flirptu.ptu")
    with FlirEmulator() as unit:
        client = peer.PTU(unit.address, timeout=10)
        assert (client.panResolution, client.maxPan, client.maxPanSpeed) == (185.1428, 3091, 2902)
        assert client.setPosition(-70, 140)
        assert wait_until(lambda c=client: c.getPosition() == (-70, 140))
        del client  # which halts the unit and closes the port
        gc.collect()
        assert our_reading(unit) == pytest.approx([3.6, 3.6], abs=1e-3)


def test_pyptzcontroller():
    peer = pytest.importorskip("ptz_control_lib")
    with PelcoEmulator() as unit:
        client = peer.PtzControl(unit.address)
        client.connect()
        client.move("left", 0x3F)
        client.stop()
        client.move_to_pan_tilt(350, 12)
        assert wait_until(lambda: client.get_position() == (350, 12))
        client.disconnect()
        theirs = set(unit.frames)
        assert our_reading(unit) == pytest.approx([-10, 12])
        unit.frames.clear()
        with devices.open_ptu(unit.url) as ptu:
            ptu.move_to(math.radians(-10), math.radians(12))
            ptu.set_velocity(-100, 0)
            ptu.position()
        assert set(unit.frames) == theirs


def test_pyvisca():
    peer = pytest.importorskip("pyvisca.visca")
    with ViscaEmulator() as unit:
        unit.pan.place(math.radians(20))
        unit.tilt.place(math.radians(-10))
        client = peer.PTZ(unit.address)
        assert (client.get_pan(), client.get_tilt()) == (288, 65536 - 144)  # it reads unsigned
        assert our_reading(unit) == pytest.approx([20, -10])
        client.right_up(5, 7)
        assert wait_until(lambda: unit.moving)
        theirs = unit.packets[-1]
        client.close()
        with devices.open_ptu(unit.url) as ptu:
            ptu.set_velocity(math.radians(4.7), math.radians(7.4))
            assert unit.packets[-1] == theirs


def test_visca_over_ip(monkeypatch):
    peer = pytest.importorskip("visca_over_ip")

    class Loopback(socket.socket):  # it would bind every interface
        def bind(self, address):
            super().bind(("127.0.0.1", 0))

        def settimeout(self, _):
            super().settimeout(0.5)

    with ViscaEmulator("udp") as unit:
        with monkeypatch.context() as patch:
            patch.setattr(socket, "socket", Loopback)
            client = peer.Camera("127.0.0.1", unit.port)
        client.pantilt(24, 20, pan_position=-144, tilt_position=72)
        assert wait_until(lambda: client.get_pantilt_position() == (-144, 72))
        client.close_connection()
        unit.faults.clear()  # it sends inquiries under the type of a command
        assert our_reading(unit) == pytest.approx([-10, 5])


def test_pymavlink_reads_our_rates_as_the_message_set_defines_them():
    with MavlinkEmulator() as vehicle, devices.open_ptu(vehicle.url) as ptu:
        ptu.set_velocity(-0.2, 0.1)
        assert wait_until(lambda: vehicle.moving)
        message = common.MAVLink(None).parse_buffer(bytes(vehicle.received))
        message = [m for m in message if m.get_msgId() == 282][-1]
    assert message.get_msgbuf()[0] == 0xFD  # MAVLink 2
    rates = [message.angular_velocity_x, message.angular_velocity_y, message.angular_velocity_z]
    assert rates == pytest.approx([0, 0.1, -0.2])
    locks = common.GIMBAL_MANAGER_FLAGS_ROLL_LOCK | common.GIMBAL_MANAGER_FLAGS_PITCH_LOCK
    assert message.flags == locks
