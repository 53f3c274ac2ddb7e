"""One MAVLink connection, which a gimbal and a gyro at the same address share."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any, ClassVar

from bayestrack.devices._address import Address, parse_address
from bayestrack.devices._extras import import_extra
from bayestrack.devices._lifetime import undo_on_failure
from bayestrack.devices._link import Link, UdpLink, UdpListener, open_stream
from bayestrack.devices.protocols import DeviceError

# Not system 255: an autopilot takes that for its ground station, and fails safe when it leaves.
_OWN_IDS = (245, 191)
_USUAL_TARGET = (1, 1)
_ACK_WAIT = 0.4
_HEARTBEAT_WAIT = 2.5  # they come once a second


def _open_link(address: Address, baud: int) -> Link:
    if address.transport in ("serial", "tcp"):
        return open_stream(address, baud, 5760)
    host, port = address.name, address.number or 14550
    if address.transport == "udpin":
        return UdpListener(host or "0.0.0.0", port)
    if address.transport != "udpout":  # an address that is ours and free is one to listen at
        with contextlib.suppress(DeviceError):
            return UdpListener(host or "0.0.0.0", port)
    return UdpLink(host, port)


class Vehicle:
    """Sends to one vehicle, and keeps the newest message of each kind that it sent."""

    _shared: ClassVar[dict[Address, "Vehicle"]] = {}
    _sharing = threading.RLock()

    @classmethod
    def connect(
        cls, text: str, baud: int, target: tuple[int, int] | None, source: tuple[int, int] | None
    ) -> "Vehicle":
        """Each call needs one `release`."""
        address = parse_address(text)
        with cls._sharing:
            if address not in cls._shared:
                cls._shared[address] = cls(address, baud, target, source or _OWN_IDS)
            vehicle = cls._shared[address]
            if target is not None and target[0] != vehicle.target[0]:
                raise ValueError(f"{text} is already open for system {vehicle.target[0]}")
            vehicle._users += 1
            return vehicle

    def __init__(
        self, address: Address, baud: int, target: tuple[int, int] | None, source: tuple[int, int]
    ) -> None:
        # Importing the dialect itself gives MAVLink 2 whatever the MAVLINK20 variable says.
        self.dialect = import_extra("pymavlink.dialects.v20.common", "pymavlink")
        self.source = source
        self.link = _open_link(address, baud)
        self._address, self._users = address, 0
        self._codec = self.dialect.MAVLink(None, *source)
        self._codec.robust_parsing = True
        self._sending = threading.RLock()
        self._changed = threading.Condition()
        self._newest: dict[tuple[int, str], tuple[Any, float]] = {}
        self._heartbeats: dict[tuple[int, int], bool] = {}  # whether each is an autopilot
        self._acks: dict[tuple[int, int], int] = {}
        self._rates: dict[int, float] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="MAVLink", daemon=True)
        self._thread.start()
        with undo_on_failure(self._close):
            self.target = self._find_target(target)

    def release(self) -> None:
        with self._sharing:
            self._users -= 1
            if self._users == 0:
                del self._shared[self._address]
                with contextlib.suppress(OSError):
                    for message_id in self._rates:  # 0 is the vehicle's own rate
                        self.post(self.target, "SET_MESSAGE_INTERVAL", message_id, 0)
                self._close()

    def send(self, kind: str, *fields: object) -> None:
        with self._sending:
            packet = getattr(self._codec, f"{kind}_encode")(*fields).pack(self._codec)
            self._codec.seq = (self._codec.seq + 1) % 256
            self.link.write_paced(packet)

    def post(self, to: tuple[int, int], name: str, *parameters: float, attempt: int = 0) -> None:
        """Send a command, and do not wait."""
        padded = (*parameters, *[0] * (7 - len(parameters)))
        self.send("command_long", *to, self._number(name), attempt, *padded)

    def command(self, to: tuple[int, int], name: str, *parameters: float) -> str | None:
        """Send a command. Returns its result, such as ACCEPTED, or None if none came."""
        key = (to[0], self._number(name))
        self._acks.pop(key, None)
        for attempt in range(3):
            self.post(to, name, *parameters, attempt=attempt)
            if self._wait(lambda: key in self._acks, _ACK_WAIT):
                result = self.dialect.enums["MAV_RESULT"].get(self._acks[key])
                return str(result.name.removeprefix("MAV_RESULT_") if result else self._acks[key])
        return None

    def stream(self, kind: str, rate: float) -> None:
        """Ask for a kind of message at this rate, unless it was asked for more often."""
        message_id = getattr(self.dialect, f"MAVLINK_MSG_ID_{kind}")
        if rate > self._rates.get(message_id, 0.0):
            self._rates[message_id] = rate
            self.command(self.target, "SET_MESSAGE_INTERVAL", message_id, round(1e6 / rate))

    def newest(self, kind: str, since: float, timeout: float) -> tuple[Any, float] | None:
        """The newest message of a kind that arrived after `since`, with its time."""
        key = (self.target[0], kind)
        fresh = self._wait(lambda: key in self._newest and self._newest[key][1] > since, timeout)
        return self._newest[key] if fresh else None

    def has_spoken(self) -> bool:
        with self._changed:
            return any(system == self.target[0] for system, _ in self._newest)

    def _number(self, command: str) -> int:
        return int(getattr(self.dialect, f"MAV_CMD_{command}"))

    def _wait(self, condition: Callable[[], bool], timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(condition, timeout)

    def _find_target(self, wanted: tuple[int, int] | None) -> tuple[int, int]:
        if wanted is not None:
            self._wait(lambda: wanted in self._heartbeats, _HEARTBEAT_WAIT)
            return wanted
        self._wait(lambda: any(self._heartbeats.values()), _HEARTBEAT_WAIT)
        with self._changed:
            return max(self._heartbeats, key=self._heartbeats.__getitem__, default=_USUAL_TARGET)

    def _listen(self) -> None:
        next_heartbeat = 0.0
        own_kind = (self.dialect.MAV_TYPE_ONBOARD_CONTROLLER, self.dialect.MAV_AUTOPILOT_INVALID)
        while not self._closing.is_set():
            try:
                if time.monotonic() >= next_heartbeat:
                    next_heartbeat = time.monotonic() + 1.0
                    self.send("heartbeat", *own_kind, 0, 0, self.dialect.MAV_STATE_ACTIVE)
                data = self.link.read(0.05)
            except OSError:  # readers time out; the link connects again when it can
                self._closing.wait(0.1)
                continue
            messages = self._codec.parse_buffer(data) or []
            with self._changed:
                for message in messages:
                    self._file(message)
                self._changed.notify_all()

    def _file(self, message: Any) -> None:
        kind, sender = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        if message.get_msgId() < 0 or sender == self.source:  # garbage, or our own echo
            return
        if kind == "HEARTBEAT":
            if message.type == self.dialect.MAV_TYPE_GCS:
                return
            self._heartbeats[sender] = message.autopilot != self.dialect.MAV_AUTOPILOT_INVALID
        elif kind == "COMMAND_ACK" and message.target_system in (0, self.source[0]):
            self._acks[sender[0], message.command] = message.result
        elif kind in ("ATTITUDE", "HIGHRES_IMU") and self._is_accessory(sender):
            return  # a gimbal may send these about itself
        now = time.monotonic()
        self._newest[sender[0], kind] = (message, now)
        # A vehicle may carry several gimbals; one that has no id of its own is its component.
        if hasattr(message, "gimbal_device_id"):
            device = message.gimbal_device_id or sender[1]
            self._newest[sender[0], f"{kind}/{device}"] = (message, now)

    def _is_accessory(self, sender: tuple[int, int]) -> bool:
        autopilots = [ids for ids, is_autopilot in self._heartbeats.items() if is_autopilot]
        return sender not in autopilots and any(system == sender[0] for system, _ in autopilots)

    def _close(self) -> None:
        self._closing.set()
        self._thread.join(5.0)
        self.link.close()
