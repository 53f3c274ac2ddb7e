"""Time and concurrency: all that differs between real devices and a simulation."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol, TypeVar

Result = TypeVar("Result")

_LAST_TURN = 3.0  # seconds for a task to end; a driver's own time-out is shorter


class Clock(Protocol):
    """What a simulation gives a `Follower`, as the attribute `clock` of its camera."""

    def now(self) -> float:
        """The time, on the scale of the frames' times."""

    def repeat(
        self, task: Callable[[], None], pause: float, wake: threading.Event
    ) -> AbstractContextManager[None]:
        """While the block lasts, run `task` after each `pause`, or sooner once `wake` is set."""

    def call(self, function: Callable[[], Result], timeout: float) -> Result:
        """The function's result, or `TimeoutError` if it takes longer than `timeout`."""


class WallClock:
    """Real time. Its threads are daemons, so that one which hangs cannot keep the process."""

    def now(self) -> float:
        return time.monotonic()

    @contextmanager
    def repeat(
        self, task: Callable[[], None], pause: float, wake: threading.Event
    ) -> Iterator[None]:
        running = True

        def loop() -> None:
            while running:
                task()
                wake.wait(pause)
                wake.clear()

        thread = threading.Thread(target=loop, name="bayestrack.follow", daemon=True)
        try:
            thread.start()
            yield
        finally:
            running = False
            wake.set()
            thread.join(_LAST_TURN)

    def call(self, function: Callable[[], Result], timeout: float) -> Result:
        future: Future[Result] = Future()

        def work() -> None:
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, name="bayestrack.follow", daemon=True).start()
        return future.result(timeout)
