"""An autopilot with a gimbal, as strict as ArduPilot and PX4 together."""

import math
import time

from pymavlink.dialects.v20 import common
from scipy.spatial.transform import Rotation

from tests.devices.emulators.base import Head, Motor


class MavlinkEmulator(Head):
    """Its URL serves both open_ptu and open_gyro.

    rates       body rates in rad/s: three numbers, or a function that gives them
    heading     the vehicle's yaw
    yaw_flags   how the gimbal's status says which yaw it reports
    results     command number -> the result to answer with, or None for no answer
    calls       the UDP port at which to look for a listening driver
    """

    scheme = "mavlink"
    tick_every = 0.002

    def __init__(self, transport="udp", *, system=7, calls=None, **options):
        super().__init__(transport, **options)
        if transport == "udp":
            self.peer = calls and ("127.0.0.1", calls)
            where = f"udpin:127.0.0.1:{calls}" if calls else f"udpout:{self.host}:{self.port}"
            self.url = f"mavlink:{where}"
        self.pan, self.tilt = Motor(-160, 160), Motor(-90, 30)
        self.system, self.rates, self.heading = system, (0.0, 0.0, 0.0), 0.0
        self.yaw_flags, self.delta_yaw, self.knows_limits = 32, 0.0, True
        self.results, self.messages, self.controller = {}, [], None
        self.rate_timeout, self.driven_at = 3.0, math.inf
        self.codec = common.MAVLink(self, system, 1)
        self.codec.robust_parsing = True
        self.periods, self.due = {0: 0.1, 285: 0.2}, {}

    def write(self, data):
        self.send(data)

    def tick(self):
        now = time.monotonic()
        if now - self.driven_at > self.rate_timeout:
            self.run(0, 0)
        for message_id, period in list(self.periods.items()):
            if now >= self.due.get(message_id, 0):
                self.due[message_id] = max(self.due.get(message_id, 0) + period, now)
                self.emit(message_id)

    def emit(self, message_id):
        codec, ms = self.codec, int(time.monotonic() * 1000) % 2**32
        if message_id == 0:
            codec.heartbeat_send(common.MAV_TYPE_HELICOPTER, 3, 0, 0, common.MAV_STATE_ACTIVE)
        elif message_id == 280:
            limits = (self.tilt.low, self.tilt.high, self.pan.low, self.pan.high)
            limits = limits if self.knows_limits else (math.nan,) * 4
            codec.gimbal_manager_information_send(ms, 0, 1, 0, 0, *limits)
        elif message_id == 285:
            from_north = self.yaw_flags & 64 or self.yaw_flags & 48 == 16
            yaw = self.pan.angle + (self.heading if from_north else 0)
            q = Rotation.from_euler("ZY", [yaw, self.tilt.angle]).as_quat(scalar_first=True)
            nans = (math.nan,) * 3
            codec.gimbal_device_attitude_status_send(
                0, 0, ms, self.yaw_flags, q, *nans, 0, self.delta_yaw, 0, 1
            )
        elif message_id in (30, 105):
            rates = self.rates() if callable(self.rates) else self.rates
            if message_id == 30:
                codec.attitude_send(ms, 0, 0, self.heading, *rates)
            else:
                codec.highres_imu_send(ms * 1000, 0, 0, 0, *rates, *[0] * 8)

    def receive(self, data):
        for message in self.codec.parse_buffer(data) or []:
            kind = message.get_type()
            sender = (message.get_srcSystem(), message.get_srcComponent())
            if kind == "BAD_DATA":
                self.faults.append(str(message))
            elif kind != "HEARTBEAT" and message.target_system == self.system:
                self.messages.append(message)
                if kind == "COMMAND_LONG":
                    self.command(message, sender)
                elif kind == "GIMBAL_MANAGER_SET_ATTITUDE" and sender == self.controller:
                    self.steer(message)
                else:
                    self.faults.append(f"{kind} ignored")

    def command(self, message, sender):
        result = self.results.get(message.command, 0)
        first, second = int(message.param1), int(message.param2)
        if not result and message.command == 1001:
            self.controller = None if first == -3 else (first, second)
        elif not result and message.command == 511:
            self.periods[first] = second / 1e6 if second > 0 else 0.2
            self.due.pop(first, None)
        elif not result and message.command == 512:
            self.emit(first)
        if result is not None:
            self.codec.command_ack_send(message.command, result, 0, 0, *sender)

    def steer(self, message):
        rates = [getattr(message, f"angular_velocity_{axis}") for axis in "xyz"]
        if all(map(math.isnan, message.q)) and all(map(math.isfinite, rates)):
            self.run(rates[2], rates[1])
        elif all(map(math.isfinite, message.q)) and all(map(math.isnan, rates)):
            turn = Rotation.from_quat(message.q, scalar_first=True)
            across = turn.apply([0, 1, 0])
            yaw = math.atan2(-across[0], across[1]) - (self.heading if message.flags & 16 else 0)
            pitch = -math.asin(max(min(turn.apply([1, 0, 0])[2], 1), -1))
            for motor, goal in ((self.pan, math.remainder(yaw, math.tau)), (self.tilt, pitch)):
                if not motor.low - 1e-3 <= goal <= motor.high + 1e-3:
                    self.faults.append(f"a move to {goal}")
                motor.go(goal, math.radians(200))
            self.driven_at = math.inf
        else:
            self.faults.append(f"attitude {message.q} with rates {rates}")

    def run(self, pan, tilt):
        self.pan.run(pan)
        self.tilt.run(tilt)
        self.driven_at = time.monotonic() if pan or tilt else math.inf
