"""The vehicle's rates, a little ahead of the gyro's latest sample."""

_SMOOTHING = 0.03  # seconds over which the acceleration is averaged; less amplifies vibration
_FURTHEST = 0.06  # a straight line is no guide to the rates beyond this

Triple = tuple[float, float, float]
AT_REST: Triple = 0.0, 0.0, 0.0


class BodyRates:
    """Extrapolates gyro samples, which are old by the time that a command acts."""

    def __init__(self, time: float) -> None:
        self.time, self.interval = time, 0.005
        self._rates = self._slopes = AT_REST

    @property
    def expiry(self) -> float:
        """A sample stands for a few of the gyro's periods; a silent gyro must not steer."""
        return self.time + max(4 * self.interval, 0.05)

    def add(self, time: float, p: float, q: float, r: float) -> None:
        dt = time - self.time
        if time > self.expiry:
            self._slopes = AT_REST
        else:
            (p0, q0, r0), (dp, dq, dr), span = self._rates, self._slopes, _SMOOTHING + dt
            self._slopes = (
                (_SMOOTHING * dp + p - p0) / span,
                (_SMOOTHING * dq + q - q0) / span,
                (_SMOOTHING * dr + r - r0) / span,
            )
        self.time, self._rates = time, (p, q, r)
        self.interval += 0.2 * (min(dt, 0.125) - self.interval)

    def expected(self, now: float, lead: float) -> Triple:
        """The rates `lead` seconds from now."""
        if now > self.expiry:
            return AT_REST
        # A sample is the mean over a period that has ended, and so is half a period old.
        ahead = min(now - self.time + self.interval / 2 + lead, _FURTHEST)
        (p, q, r), (dp, dq, dr) = self._rates, self._slopes
        return p + dp * ahead, q + dq * ahead, r + dr * ahead
