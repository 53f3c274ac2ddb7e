"""The MPU-6050's registers, and the files of Linux IIO."""

import errno
from pathlib import Path

import numpy as np
import pytest

from bayestrack import devices
from tests.devices.emulators.base import wait_until
from tests.devices.fakes import FakeIio, FakeMpu


@pytest.mark.parametrize(
    ("url", "registers"),
    [
        ("mpu6050:", {0x1B: 0x10, 0x1A: 2, 0x19: 4}),
        ("MPU-6050:/dev/i2c-1?range_deg=250&bandwidth=256&rate=100", {0x1B: 0, 0x1A: 0, 0x19: 79}),
        ("mpu6050:i2c-1?range_deg=2000&bandwidth=5&rate=1000", {0x1B: 0x18, 0x1A: 6, 0x19: 0}),
    ],
)
def test_mpu_set_up(url, registers, monkeypatch):
    chip = FakeMpu(monkeypatch, identity=0x70)
    chip.rates = (-4.0, 0.01, 1.0)
    with devices.open_gyro(url) as gyro:
        assert gyro.read().rates == pytest.approx(chip.rates, abs=1e-3)
        assert chip.registers.items() >= (registers | {0x6B: 1}).items()
    assert wait_until(lambda: chip.closed)
    assert (chip.path, chip.registers[0x6B]) == ("/dev/i2c-1", 0x40)


def test_mpu_is_woken_after_a_dip_in_its_power(monkeypatch):
    chip = FakeMpu(monkeypatch)
    chip.rates = (0.0, 0.0, 1.0)
    with devices.open_gyro(chip.url) as gyro:
        chip.power_up()
        assert [gyro.read(10).rates[2] for _ in range(4)] == pytest.approx([1] * 4, abs=1e-3)


def test_mpu_errors(monkeypatch):
    FakeMpu(monkeypatch, address=0x69, identity=0x12)
    with pytest.raises(devices.DeviceError, match="address=0x69"):
        devices.open_gyro("mpu6050:1")
    with pytest.raises(devices.DeviceError, match="identity=0x12"):
        devices.open_gyro("mpu6050:1?address=69")
    devices.open_gyro("mpu6050:1?address=0x69&identity=0x12").close()
    with pytest.raises(ValueError, match="1000 Hz"):
        devices.open_gyro("mpu6050:1?rate=2000")


def test_real_smbus_names_a_missing_bus(tmp_path):
    with pytest.raises(devices.DeviceError, match="No such file"):
        devices.open_gyro(f"mpu6050:{tmp_path}/i2c-1")


def test_iio_offsets_scales_and_mount_matrix(tmp_path):
    sensor = FakeIio(
        tmp_path,
        in_anglvel_y_scale=0.5,
        in_anglvel_offset=-5,
        in_anglvel_x_offset=0,
        in_mount_matrix="0, -1, 0; 1, 0, 0; 0, 0, 1",
    )
    sensor.rates = np.array([45, 7, 0]) * sensor.SCALE
    with devices.open_gyro(sensor.url) as gyro:
        assert gyro.read().rates == pytest.approx([-1, 45 * 0.001064724, -5 * 0.001064724])


def test_iio_chooses_by_name_and_channels(tmp_path, monkeypatch):
    monkeypatch.setattr("bayestrack.devices.gyro._iio._DEVICES", tmp_path)
    with pytest.raises(devices.DeviceError, match="no gyro"):
        devices.open_gyro("iio:")
    FakeIio(tmp_path, 0, "lsm6dsl_accel").silent = True  # which leaves it without the channels
    FakeIio(tmp_path, 1, "lsm6dsl_gyro").rates = (1.0, 0.0, 0.0)

    def roll(url):
        with devices.open_gyro(url) as gyro:
            return round(gyro.read().rates[0])

    assert roll("iio") == 1
    other = FakeIio(tmp_path, 2, "mpu6050")
    urls = ["iio:lsm6dsl", "iio:1", "iio:device1", "iio:iio:device1", "iio:mpu6050"]
    assert list(map(roll, urls)) == [1, 1, 1, 1, 0]
    with pytest.raises(devices.DeviceError, match=r"lsm6dsl_gyro.*mpu6050"):
        devices.open_gyro("iio:")
    (other.folder / "in_anglvel_scale").unlink()
    with pytest.raises(devices.DeviceError, match="in_anglvel_scale"):
        devices.open_gyro(other.url)


def test_iio_explains_a_busy_or_empty_channel(tmp_path, monkeypatch):
    def busy(_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    sensor = FakeIio(tmp_path)
    with devices.open_gyro(sensor.url) as gyro:
        sensor.write("in_anglvel_y_raw", "")
        with pytest.raises(TimeoutError, match="no number"):
            wait_until(lambda: not gyro.read(0.3))
        monkeypatch.setattr(Path, "read_bytes", busy)
        with pytest.raises(TimeoutError, match="buffer"):
            gyro.read(0.5)
