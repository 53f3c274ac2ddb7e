"""Simulated time for the pan-tilt rig."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")

_ROUNDING = 1e-9


@dataclass(eq=False)
class _Task:
    run: Callable[[], None]
    pause: float
    wake: threading.Event
    due: float = 0.0
    busy: bool = False


class SimulatedClock:
    """A `follow.Clock` with no threads. Time passes only while a device makes its caller wait.

    The repeated tasks get their turns at each tick of such a wait, so one seed gives one run.
    """

    def __init__(self, tick: float, move_world: Callable[[float], None]) -> None:
        self.time, self.ticks, self.tick = 0.0, 0, tick
        self._move_world = move_world
        self._tasks: list[_Task] = []

    def now(self) -> float:
        return self.time

    @contextmanager
    def repeat(
        self, task: Callable[[], None], pause: float, wake: threading.Event
    ) -> Iterator[None]:
        self._tasks.append(entry := _Task(task, pause, wake))
        try:
            yield
        finally:
            self._tasks.remove(entry)

    def call(self, function: Callable[[], Result], timeout: float) -> Result:
        return function()

    @property
    def in_task(self) -> bool:
        return any(task.busy for task in self._tasks)

    def sleep(self, seconds: float) -> None:
        """Let this much time pass."""
        end = self.time + seconds
        while (self.ticks + 1) * self.tick <= end + _ROUNDING:
            self.ticks += 1
            self._move(self.ticks * self.tick)
            for task in self._tasks:
                if not task.busy and (self.time + _ROUNDING >= task.due or task.wake.is_set()):
                    task.wake.clear()
                    task.busy = True
                    try:
                        task.run()
                    finally:
                        task.busy, task.due = False, self.time + task.pause
        self._move(end)

    def _move(self, time: float) -> None:
        if time > self.time:
            self._move_world(time)
            self.time = time
