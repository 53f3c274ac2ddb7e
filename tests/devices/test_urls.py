import re
import sys
from pathlib import Path

import pytest

from bayestrack import devices
from bayestrack.devices import _open, _settings
from bayestrack.devices._address import Address, parse_address
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.pelco_d import PelcoEmulator
from tests.devices.emulators.rtsp import free_port


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/dev/ttyUSB0", ("serial", "/dev/ttyUSB0", None)),
        ("///dev/ttyUSB0", ("serial", "/dev/ttyUSB0", None)),
        ("//dev/ttyUSB0", ("serial", "/dev/ttyUSB0", None)),
        ("ttyNone0", ("serial", "/dev/ttyNone0", None)),
        ("serial:///dev/ttyACM0:57600", ("serial", "/dev/ttyACM0", 57600)),
        (
            "/dev/serial/by-path/pci-0:1.0:1000",
            ("serial", "/dev/serial/by-path/pci-0:1.0:1000", None),
        ),
        ("com12,38400", ("serial", "com12", 38400)),
        ("rfc2217://server:7000", ("serial", "rfc2217://server:7000", None)),
        ("ptu.local", ("", "ptu.local", None)),
        ("//127.0.0.1:4000/", ("", "127.0.0.1", 4000)),
        ("socket://127.0.0.1:4000", ("tcp", "127.0.0.1", 4000)),
        ("TCP:[::1]:4000", ("tcp", "::1", 4000)),
        ("udpin::14550", ("udpin", "", 14550)),
        ("udp://camera", ("udp", "camera", None)),
    ],
)
def test_addresses(text, expected):
    assert parse_address(text) == Address(*expected)


@pytest.mark.parametrize("form", ["flir:{}", " FLIR://{} ", "flir+tcp://{}", "flir:socket://{}"])
def test_spellings_of_a_network_unit(form):
    with (
        FlirEmulator("tcp") as unit,
        devices.open_ptu(form.format(f"localhost:{unit.port}")) as ptu,
    ):
        assert ptu.position() == (0, 0)


def test_spellings_of_a_serial_unit_and_its_exclusive_use():
    with PelcoEmulator() as unit:
        for form in ("Pelco_D:{}?BaudRate=38400", "pelcod://{}?invert-pan&"):
            with devices.open_ptu(form.format(unit.address)) as ptu:
                assert ptu.measures_position
                with pytest.raises(devices.DeviceError, match="lock"):
                    devices.open_ptu(unit.url)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("/dev/ttyUSB0", "as in flir:/dev/ttyUSB0"),
        ("xsens:/none", "flir, visca, pelco-d, mavlink"),
        ("flir:", "not an address"),
        ("flir:127.0.0.1:99999", "not an address"),
        ("flir:udp://127.0.0.1", "serial port or TCP"),
        ("pelco-d:127.0.0.1", "HOST:PORT"),
        ("flir:/none?speed=3", "unknown setting 'speed'; this device takes baud, timeout"),
        ("flir:/none?baud=fast", "baud takes a whole number above 0, not 'fast'"),
        ("flir:/none?timeout=nan", "a number above 0"),
        ("flir:/none?home=maybe", "true or false"),
        ("visca:/none?model=x", "evi-d100"),
        ("visca:/none?address=8", "1 to 7"),
        ("visca:/none?counts_per_deg=0,1", "neither of them 0"),
        ("pelco-d:/none?address=256", "0 to 255"),
        ("pelco-d:/none?pan_range_deg=5,-5", "LOW,HIGH"),
        ("pelco-d:/none?pan_speeds_deg=80", "SLOWEST,FASTEST"),
        ("mavlink:/none?target=1,999", "SYSTEM,COMPONENT"),
        ("mavlink:/none?gimbal=256", "0 to 255"),
    ],
)
def test_a_bad_url_names_the_mend(url, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        devices.open_ptu(url)


def test_a_missing_device_is_named(tmp_path):
    for address in (f"{tmp_path}/tty", f"127.0.0.1:{free_port()}"):
        with pytest.raises(devices.DeviceError, match=f"cannot open {address}"):
            devices.open_ptu(f"flir:{address}")


@pytest.mark.parametrize(
    ("module", "opener", "url", "extra"),
    [
        ("serial", devices.open_ptu, "flir:/none", "devices"),
        ("pymavlink.dialects.v20.common", devices.open_ptu, "mavlink:/none", "devices"),
        ("smbus2", devices.open_gyro, "mpu6050:/none", "devices"),
        ("harvesters.core", devices.open_camera, "genicam:/none", "genicam"),
    ],
)
def test_a_missing_extra_is_named_with_its_command(module, opener, url, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=re.escape(f'pip install "bayestrack[{extra}]"')):
        opener(url)


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "devices.md").read_text(encoding="utf-8")
    drivers = (devices.PanTiltDriver, devices.GyroDriver, devices.CameraDriver)
    for (role, schemes), driver in zip(_open._DRIVERS.items(), drivers, strict=True):
        for scheme in schemes:
            vendor, *_ = _open._resolve(role, f"{scheme}:x", {}, driver)
            missing = [s for s in _settings.declared(vendor, driver) if f"`{s}`" not in manual]
            assert not missing, scheme
