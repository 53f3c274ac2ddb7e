"""The part of a camera driver that is the same for every vendor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayestrack._types import Image
from bayestrack.devices._feed import Feed, Source
from bayestrack.devices._settings import Whole, choose
from bayestrack.devices.protocols import CameraFrame


@dataclass(frozen=True)
class Exposure:
    """A picture that is turned into RGB only if somebody reads it."""

    develop: Callable[[], Image]
    time: float


class CameraDriver(Feed[Exposure]):
    """An open :class:`Camera`, as :func:`open_camera` returns it."""

    def __init__(self, source: Source[Exposure], *, rotate: Whole = 0) -> None:
        self._turns = choose("rotate", rotate, {0: 0, 90: -1, 180: 2, 270: 1})
        super().__init__(source)

    def read(self, timeout: float = 5.0) -> CameraFrame:
        """The newest frame that has not been read yet, waiting up to `timeout` for one."""
        exposure = self._take(timeout)
        image = np.rot90(exposure.develop(), self._turns) if self._turns else exposure.develop()
        return CameraFrame(np.ascontiguousarray(image), exposure.time)
