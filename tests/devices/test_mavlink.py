import math
import socket

import pytest
from pymavlink.dialects.v20 import common

from bayestrack import devices
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.rtsp import free_port


def commands(vehicle, number):
    return [message for message in vehicle.messages if getattr(message, "command", 0) == number]


@pytest.mark.parametrize("transport", ["pty", "tcp", "udpin", "udp", "bare", "remote"])
def test_a_gimbal_and_a_gyro_share_one_connection(transport):
    port = free_port(socket.SOCK_DGRAM) if transport in ("udpin", "udp", "bare") else None
    with MavlinkEmulator(
        transport if transport in ("pty", "tcp") else "udp", calls=port
    ) as vehicle:
        url = {
            "udp": f"mavlink:udp:127.0.0.1:{port}",
            "bare": f"mavlink://127.0.0.1:{port}",
            "remote": f"mavlink:{vehicle.address}",
        }.get(transport, vehicle.url)
        vehicle.rates = (1.0, 2.0, 3.0)
        with devices.open_gyro(url) as gyro:
            with devices.open_ptu(url) as ptu:
                assert ptu.stabilized == (False, True)
                ptu.set_velocity(-0.25, 0.125)
                assert wait_until(lambda: vehicle.velocity == (-0.25, 0.125))
                with pytest.raises(ValueError, match="already open"):
                    devices.open_gyro(url, target=(9, 1))
            assert wait_until(lambda: vehicle.controller is None)
            assert not vehicle.moving
            assert [list(gyro.read().rates) for _ in range(2)] == [[1, 2, 3]] * 2
            assert vehicle.periods[30] == 0.01
        assert wait_until(lambda: vehicle.periods[30] == 0.2)
    assert not vehicle.faults


@pytest.mark.parametrize(
    ("flags", "delta_yaw"), [(32, 0), (32 | 16, 0), (0, 0), (64, 0), (16, math.nan), (64, 3.0)]
)
def test_pan_is_from_the_nose_whichever_yaw_is_reported(flags, delta_yaw):
    with MavlinkEmulator() as vehicle:
        vehicle.heading, vehicle.yaw_flags, vehicle.delta_yaw = 3.0, flags, delta_yaw
        vehicle.pan.place(0.5)
        vehicle.tilt.place(-math.pi / 2 if flags == 32 else -0.4)
        with devices.open_ptu(vehicle.url) as ptu:
            assert ptu.position() == pytest.approx(vehicle.position, abs=1e-3)


def test_yaw_lock():
    with MavlinkEmulator() as vehicle:
        vehicle.heading, vehicle.knows_limits = -1.0, False
        with devices.open_ptu(f"{vehicle.url}?yaw_lock=true&gimbal=1&target=7,1") as ptu:
            assert ptu.stabilized == (True, True)
            assert ptu.limits[0] == devices.AxisLimits(max_speed=math.pi)
            ptu.move_to(0.2, -0.1)
            assert wait_until(lambda: ptu.position() == pytest.approx((0.2, -0.1), abs=1e-3))
            assert (vehicle.messages[-1].flags, vehicle.messages[-1].gimbal_device_id) == (28, 1)


def test_rates_are_repeated_before_they_expire():
    with MavlinkEmulator() as vehicle, devices.open_ptu(vehicle.url) as ptu:
        ptu.set_velocity(0.125, 0)
        sent = vehicle.messages
        assert wait_until(lambda: sum(getattr(m, "angular_velocity_z", 0) for m in sent) >= 0.25)


def test_control_denied_unconfirmed_or_unheard(caplog, monkeypatch):
    with MavlinkEmulator() as vehicle:
        vehicle.results[1001] = common.MAV_RESULT_DENIED
        with pytest.raises(devices.DeviceError, match="DENIED"):
            devices.open_ptu(vehicle.url)
        assert len(commands(vehicle, 1001)) == 1  # it leaves the other controller alone
        vehicle.results[1001] = None
        with devices.open_ptu(vehicle.url):
            assert "did not confirm" in caplog.text
        vehicle.silent = True
        monkeypatch.setattr("bayestrack.devices._mavlink._HEARTBEAT_WAIT", 0.01)
        monkeypatch.setattr("bayestrack.devices._mavlink._ACK_WAIT", 0.01)
        for open_device in (devices.open_ptu, devices.open_gyro):
            with pytest.raises(TimeoutError, match="MAVLink vehicle"):
                open_device(vehicle.url)


def test_only_the_autopilot_is_believed():
    with MavlinkEmulator() as vehicle:
        vehicle.rates = (1.0, 2.0, 3.0)
        station, gimbal = common.MAVLink(vehicle, 255, 190), common.MAVLink(vehicle, 7, 154)
        with devices.open_gyro(vehicle.url, message="HIGHRES_IMU") as gyro:
            for _ in range(5):
                station.heartbeat_send(common.MAV_TYPE_GCS, 0, 0, 0, 0)
                for other in (gimbal, station):
                    other.highres_imu_send(0, *[9] * 13, 0)
                assert list(gyro.read().rates) == [1, 2, 3]
