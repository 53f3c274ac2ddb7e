"""A thread drains a sensor and keeps only the newest reading, so that nothing queues up."""

import math
import threading
import time
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from bayestrack.devices._lifetime import Device, undo_on_failure
from bayestrack.devices.protocols import DeviceError

Item = TypeVar("Item")


class Source(ABC, Generic[Item]):
    """The vendor's side of a gyro or a camera. Constructing it only checks the settings."""

    name: str
    timeout: float
    """How long the first reading may take."""

    @abstractmethod
    def open(self) -> None:
        """Set the device up. `close` follows even if this fails."""

    @abstractmethod
    def fetch(self) -> Item | None:
        """The next reading, or None after a short wait. After an OSError it is called again."""

    @abstractmethod
    def close(self) -> None: ...

    def on_read(self, item: Item) -> Item:
        """Sees each reading as it goes to the user."""
        return item


class Feed(Device, Generic[Item]):
    def __init__(self, source: Source[Item]) -> None:
        with undo_on_failure(source.close):
            source.open()
        self._source = source
        self._changed = threading.Condition()
        self._newest: Item | None = None
        self._trouble: Exception | None = None
        self._ended = False
        self._thread = threading.Thread(target=self._drain, name=source.name, daemon=True)
        self._thread.start()
        super().__init__()
        with undo_on_failure(self.close), self._changed:
            self._wait(source.timeout)

    def _take(self, timeout: float) -> Item:
        if math.isnan(timeout) or timeout < 0:
            raise ValueError(f"timeout must be 0 or more seconds, not {timeout}")
        with self._changed:
            item = self._wait(timeout)
            self._newest = None
            return self._source.on_read(item)

    def _wait(self, timeout: float) -> Item:
        self._changed.wait_for(
            lambda: self._newest is not None or self._ended, min(timeout, threading.TIMEOUT_MAX)
        )
        self._check_open()
        if self._newest is not None:
            return self._newest
        if isinstance(self._trouble, EOFError):
            raise EOFError(*self._trouble.args)
        silence = f"nothing from {self._source.name} for {timeout:g} s"
        if self._ended:
            raise DeviceError(f"{self._source.name} failed: {self._trouble}") from self._trouble
        raise TimeoutError(f"{silence}: {self._trouble}" if self._trouble else silence)

    def _drain(self) -> None:
        try:
            while not self._ended:
                try:
                    item = self._source.fetch()
                except OSError as error:  # a loose cable or a dropped stream may come back
                    self._trouble = error
                    time.sleep(0.02)
                    continue
                if item is not None:
                    with self._changed:
                        self._newest, self._trouble = item, None
                        self._changed.notify_all()
        except Exception as error:
            self._trouble = error
        finally:
            self._end()
            self._source.close()

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _shut_down(self) -> None:
        self._end()
        self._thread.join(1.0)  # one that waits on a dead stream cleans up when that times out


class Metronome:
    """Paces a sensor that has to be asked for each reading."""

    def __init__(self, rate: float) -> None:
        self._period, self._due = 1 / rate, 0.0

    def wait(self) -> None:
        now = time.monotonic()
        time.sleep(max(self._due - now, 0.0))
        self._due = max(self._due, now) + self._period
