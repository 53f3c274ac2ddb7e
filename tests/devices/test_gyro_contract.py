"""One contract for every gyro driver."""

import contextlib
import math
import threading
import time

import numpy as np
import pytest

from bayestrack import devices
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.xsens import XsensEmulator
from tests.devices.fakes import FakeIio, FakeMpu


@pytest.fixture(params=["xsens", "xsens-tcp", "mavlink", "mpu6050", "iio"])
def sensor(request, monkeypatch, tmp_path):
    builders = {
        "xsens": XsensEmulator,
        "xsens-tcp": lambda: XsensEmulator("tcp"),
        "mavlink": MavlinkEmulator,
        "mpu6050": lambda: contextlib.nullcontext(FakeMpu(monkeypatch)),
        "iio": lambda: contextlib.nullcontext(FakeIio(tmp_path)),
    }
    with builders[request.param]() as sensor:
        yield sensor
        assert not getattr(sensor, "faults", None)


def reads(gyro, rates):
    return wait_until(lambda: np.allclose(gyro.read(10).rates, rates, atol=1e-3))


def test_samples_are_new_and_in_si_units(sensor):
    sensor.rates = (0.1, -0.2, 7.2)
    before = time.monotonic()
    with devices.open_gyro(sensor.url) as gyro:
        assert isinstance(gyro, devices.Gyro)
        samples = [gyro.read(10) for _ in range(5)]
        assert np.all(np.diff([before, *(sample.time for sample in samples), time.monotonic()]) > 0)
        assert samples[0].rates == pytest.approx([0.1, -0.2, 7.2], abs=1e-3)
        sensor.rates = (-1.0, 0.0, 0.5)

        def nothing_queues():
            time.sleep(0.1)
            return time.monotonic() - gyro.read(10).time < 0.05

        assert wait_until(nothing_queues)
        assert reads(gyro, [-1.0, 0.0, 0.5])
    with pytest.raises(devices.DeviceError, match="closed"):
        gyro.read()
    assert wait_until(lambda: not any("the " in thread.name for thread in threading.enumerate()))


def test_mounting_and_bias(sensor):
    sensor.rates = (0.01, 0.02, 0.03)
    with devices.open_gyro(f"{sensor.url}?mount=left,backward,up&calibrate=0.05") as gyro:
        assert gyro.bias == pytest.approx([-0.02, -0.01, -0.03], abs=1e-3)
        sensor.rates = (1.01, 2.02, 3.03)
        assert reads(gyro, [-2, -1, -3])
        with pytest.raises(devices.DeviceError, match="not at rest"):
            gyro.calibrate(0.05)
        assert reads(gyro, [-2, -1, -3])


def test_silence_times_out_and_the_gyro_comes_back(sensor):
    with devices.open_gyro(sensor.url) as gyro:
        sensor.silent = True
        with pytest.raises(TimeoutError, match="nothing from"):
            wait_until(lambda: not gyro.read(0.1))
        sensor.silent = False
        sensor.rates = (0.0, 0.0, 1.0)
        assert reads(gyro, [0, 0, 1])


@pytest.mark.parametrize("sensor", ["xsens", "mavlink"], indirect=True)
def test_garbage_and_nan_are_skipped(sensor):
    values = iter([(math.nan, 0, 0), (0, math.inf, 0)] * 5)
    sensor.rates = lambda: next(values, (0.5, 0.25, 1.0))
    with devices.open_gyro(sensor.url, timeout=10) as gyro:
        for seed in range(10):
            sensor.inject(np.random.default_rng(seed).bytes(100) + b"\xfa\xff\x36\xff\x07\xfd\x20")
            assert list(gyro.read(10).rates) == [0.5, 0.25, 1.0]


@pytest.mark.parametrize(
    "mount",
    ["forward,left,up", "FLU", "Forward, Left, Up", "180,0,0", np.diag([1, -1, -1]), (180, 0, 0)],
)
def test_spellings_of_a_mount(mount, tmp_path):
    with devices.open_gyro(FakeIio(tmp_path).url, mount=mount) as gyro:
        assert gyro.mount == pytest.approx(np.diag([1, -1, -1]))


def test_a_sensor_yawed_right_has_its_x_to_the_right(tmp_path):
    sensor = FakeIio(tmp_path)
    sensor.rates = (1.0, 0.0, 0.0)
    with devices.open_gyro(sensor.url, mount="0,0,90", bias=(0, 0, 0.5)) as gyro:
        assert reads(gyro, [0, 1, -0.5])
        with pytest.raises(ValueError, match="seconds"):
            gyro.calibrate(0)
        with pytest.raises(ValueError, match="timeout"):
            gyro.read(math.nan)


@pytest.mark.parametrize(
    "mount", ["forward,right,up", "up,up,left", "x,y,z", "1,2", "2," * 8 + "2"]
)
def test_an_impossible_mount_is_refused(mount):
    with pytest.raises(ValueError, match="forward,left,up"):
        devices.open_gyro("iio:", mount=mount)


def test_shaking_spoils_a_calibration():
    rng = np.random.default_rng(0)
    with XsensEmulator() as sensor:
        sensor.rates = lambda: rng.normal(0, 0.2, 3)
        with pytest.raises(devices.DeviceError, match="not at rest"):
            devices.open_gyro(sensor.url, calibrate=0.1)
