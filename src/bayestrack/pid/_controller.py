"""The controller. It is plain Python: a call into compiled code would cost more than a step."""

from math import inf, isfinite, nan

from bayestrack.pid._rules import Gains

# The default filter lets the derivative amplify noise at most this many times more than kp does.
_MAX_DERIVATIVE_GAIN = 10.0


class PID:
    r"""A PID controller with limits, anti-windup, feed-forward and bumpless changes.

    .. math:: u = K_P e + K_I \int e \, dt - K_D \dot y_f + u_\mathrm{ff}, \qquad e = r - y

    The derivative acts on the filtered measurement :math:`y_f`, so a change of setpoint gives no
    kick. The integral stops growing where the output, feed-forward included, meets a limit.

    Parameters
    ----------
    kp, ki, kd
        The gains. Make all of them negative if a higher output lowers the measurement.
    setpoint
        The value that the measurement should reach.
    limits
        `(low, high)` for the output. Either may be None.
    derivative_filter
        The time constant of the derivative's low-pass filter, in seconds; 0 turns it off.
        The default is a tenth of the derivative time `kd / kp`, and off if `kp` is 0.

    Examples
    --------
    >>> pid = PID(2.0, 1.0, 0.0, setpoint=1.0, limits=(-5, 5))
    >>> pid.step(0.0, dt=0.5)
    2.5
    >>> pid.step(0.0, dt=0.5, feedforward=10.0)
    5.0
    """

    __slots__ = (
        "_chosen_filter",
        "_feedforward",
        "_filter",
        "_gap",
        "_high",
        "_integral",
        "_kd",
        "_ki",
        "_kp",
        "_low",
        "_manual",
        "_measurement",
        "_output",
        "_rate",
        "_resuming",
        "_setpoint",
        "_shortest_dt",
    )

    def __init__(
        self,
        kp: float,
        ki: float = 0.0,
        kd: float = 0.0,
        setpoint: float = 0.0,
        limits: tuple[float | None, float | None] | None = None,
        *,
        derivative_filter: float | None = None,
    ) -> None:
        if derivative_filter is not None and _number("derivative_filter", derivative_filter) < 0:
            raise ValueError(f"derivative_filter must not be negative, got {derivative_filter}")
        self._chosen_filter = derivative_filter
        self._low, self._high = _bounds(limits)
        self.setpoint = setpoint
        self._kp = self._ki = self._kd = self._filter = 0.0
        self.reset()
        self.gains = Gains(kp, ki, kd)

    def reset(self) -> None:
        """Forget the past, and return to automatic mode."""
        self._integral = self._rate = self._feedforward = self._gap = 0.0
        self._measurement = nan
        self._output = self._clip(0.0)
        self._manual = self._resuming = False
        self._shortest_dt = inf  # 0 while steps need no special care

    def step(self, measurement: float, dt: float, feedforward: float = 0.0) -> float:
        """Take a measurement made `dt` seconds after the last, and return the output.

        A measurement of NaN is missing: the feedback holds. A feed-forward of NaN counts as 0.
        With `dt` of 0, the integral and the derivative stay as they are.
        """
        # NumPy's scalars are slow, and in float32 the integral would stall.
        try:
            measurement, dt, feedforward = float(measurement), float(dt), float(feedforward)
        except TypeError:
            raise TypeError(
                f"step takes single numbers, not {(measurement, dt, feedforward)!r}: a missing "
                "measurement is NaN, and a duration is dt.total_seconds()"
            ) from None
        total = measurement + feedforward + dt
        # One test sends all that is rare aside: x - x is 0 unless x is NaN or infinite.
        if not (dt > self._shortest_dt and total - total == 0.0):
            return self._rare_step(measurement, dt, feedforward)
        error = self._setpoint - measurement
        rate = self._rate
        rate += (measurement - self._measurement - rate * dt) / (self._filter + dt)
        direct = self._kp * error - self._kd * rate + feedforward
        integral = self._integral + self._ki * error * dt
        output = direct + integral
        if output > self._high:
            output = self._high
            if integral > self._integral:
                integral = output - direct if output - direct > self._integral else self._integral
        elif output < self._low:
            output = self._low
            if integral < self._integral:
                integral = output - direct if output - direct < self._integral else self._integral
        self._rate = rate
        self._integral = integral
        self._measurement = measurement
        self._feedforward = feedforward
        self._output = output
        return output

    def _rare_step(self, measurement: float, dt: float, feedforward: float) -> float:
        if not 0.0 <= dt < inf:
            raise ValueError(f"dt must be the seconds since the last step, 0 or more, not {dt}")
        if not isfinite(feedforward):
            feedforward = 0.0
        held = self._manual or self._resuming
        if not isfinite(measurement + feedforward + dt):
            self._gap += dt
            self._shortest_dt = inf
            if not held:
                last = self._measurement if isfinite(self._measurement) else self._setpoint
                self._output = self._clip(self._unclipped(last, feedforward))
                self._feedforward = feedforward
            return self._output
        if not isfinite(self._measurement):
            self._measurement, self._gap = measurement, 0.0
        if dt == 0.0:
            if not held:
                self._output = self._clip(self._unclipped(measurement, feedforward))
            return self._output
        if self._gap:  # the change since the last measurement is spread over the whole gap
            self._measurement += (measurement - self._measurement) * self._gap / (self._gap + dt)
        output, self._gap, self._shortest_dt = self._output, 0.0, 0.0
        self.step(measurement, dt, feedforward)
        if held:
            self._continue_from(output)
            self._resuming = False
            self._shortest_dt = inf if self._manual else 0.0
        return self._output

    def _unclipped(self, measurement: float, feedforward: float) -> float:
        error = self._setpoint - measurement
        return self._kp * error + self._integral - self._kd * self._rate + feedforward

    def _clip(self, output: float) -> float:
        return min(max(output, self._low), self._high)

    def _continue_from(self, output: float) -> None:
        """Move the integral, no further than is needed, so that the last step gives `output`."""
        unclipped = self._unclipped(self._measurement, self._feedforward)
        if self._clip(unclipped) != output:
            self._integral += output - unclipped
        self._output = output

    def set_manual(self, output: float | None = None) -> None:
        """Make `step` return `output`, by default the last one, until `set_automatic`."""
        if output is not None:
            self._output = self._clip(_number("output", output))
        self._manual, self._shortest_dt = True, inf

    def set_automatic(self) -> None:
        """Close the loop again. The next step starts from the manual output, with no jump."""
        self._resuming = self._resuming or self._manual
        self._manual = False

    @property
    def automatic(self) -> bool:
        """False between `set_manual` and `set_automatic`."""
        return not self._manual

    @property
    def output(self) -> float:
        """The last output."""
        return self._output

    @property
    def integral(self) -> float:
        """The integral term, in the units of the output."""
        return self._integral

    @property
    def setpoint(self) -> float:
        """The value that the measurement should reach. It may be set at any time."""
        return self._setpoint

    @setpoint.setter
    def setpoint(self, value: float) -> None:
        self._setpoint = _number("setpoint", value)

    @property
    def limits(self) -> tuple[float | None, float | None] | None:
        """`(low, high)` of the output, infinite where it is open. They may be set at any time."""
        return self._low, self._high

    @limits.setter
    def limits(self, value: tuple[float | None, float | None] | None) -> None:
        self._low, self._high = _bounds(value)
        if self._clip(self._output) != self._output:
            # What the integral stored under wider limits would now be wind-up.
            self._output, self._integral = self._clip(self._output), self._clip(self._integral)

    @property
    def gains(self) -> Gains:
        """The three gains. When they are set, the integral takes up the jump in the output."""
        return Gains(self._kp, self._ki, self._kd)

    @gains.setter
    def gains(self, value: Gains | tuple[float, float, float]) -> None:
        self.set_gains(value)

    def set_gains(
        self, gains: Gains | tuple[float, float, float], *, bumpless: bool = True
    ) -> None:
        """Change `(kp, ki, kd)`. If not `bumpless`, the integral stays and the output may jump."""
        kp, ki, kd = gains
        gains = _number("kp", kp), _number("ki", ki), _number("kd", kd)
        running = isfinite(self._measurement)
        before = self._clip(self._unclipped(self._measurement, self._feedforward)) if running else 0
        self._kp, self._ki, self._kd = gains
        if self._chosen_filter is not None:
            self._filter = float(self._chosen_filter)
        else:
            self._filter = abs(self._kd / self._kp) / _MAX_DERIVATIVE_GAIN if self._kp else 0.0
        if bumpless and running and not (self._manual or self._resuming):
            self._continue_from(before)

    @property
    def kp(self) -> float:
        """The proportional gain. Setting it is bumpless."""
        return self._kp

    @kp.setter
    def kp(self, value: float) -> None:
        self.gains = value, self._ki, self._kd

    @property
    def ki(self) -> float:
        """The integral gain. Setting it is bumpless."""
        return self._ki

    @ki.setter
    def ki(self, value: float) -> None:
        self.gains = self._kp, value, self._kd

    @property
    def kd(self) -> float:
        """The derivative gain. Setting it is bumpless."""
        return self._kd

    @kd.setter
    def kd(self, value: float) -> None:
        self.gains = self._kp, self._ki, value

    def __repr__(self) -> str:
        return (
            f"PID({self._kp}, {self._ki}, {self._kd}, setpoint={self._setpoint}, "
            f"limits={self.limits})"
        )


def _number(name: str, value: float) -> float:
    try:
        finite = isfinite(value)
    except TypeError:
        raise TypeError(f"{name} must be a number, not {value!r}") from None
    if not finite:
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def _bounds(limits: tuple[float | None, float | None] | None) -> tuple[float, float]:
    try:
        low, high = (None, None) if limits is None else limits
        bounds = -inf if low is None else float(low), inf if high is None else float(high)
    except (TypeError, ValueError):
        raise TypeError(f"limits must be None or a pair (low, high), not {limits!r}") from None
    if not (bounds[0] <= bounds[1] and bounds[0] < inf and bounds[1] > -inf):
        raise ValueError(f"limits must be (low, high) with low below high, not {limits!r}")
    return bounds
