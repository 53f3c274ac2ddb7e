"""Every open device is closed, and every motor stopped, however the program ends."""

import atexit
import contextlib
import functools
import os
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

from bayestrack import _signals
from bayestrack.devices.protocols import DeviceError

_open: list["Device"] = []


class Device(ABC):
    """A context manager that is also closed when the interpreter exits."""

    def __init__(self) -> None:
        self._closing = threading.Event()
        self._close_lock = threading.RLock()
        self._guard = contextlib.ExitStack()
        _open.append(self)

    def close(self) -> None:
        """Stop the device and let go of it. Closing again does nothing."""
        with self._close_lock:
            if self in _open:
                self._closing.set()
                self._shut_down()  # if Ctrl-C cuts this short, the exit hook tries again
                _open.remove(self)
                self._guard.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closing.is_set():
            raise DeviceError("the device is closed; use it inside its `with` block")

    @abstractmethod
    def _shut_down(self) -> None: ...

    def _halt_on_every_way_out(self, halt: Callable[[bool], None]) -> None:
        """`halt` must not wait for an answer. It is told whether to take no more commands."""
        _hook_exceptions()
        self._guard.enter_context(_signals.guard(halt))


@contextlib.contextmanager
def undo_on_failure(undo: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        undo()
        raise


@functools.cache
def _hook_exceptions() -> None:
    """An uncaught exception need not end the process: a prompt or another thread may live on."""
    in_main, in_thread = sys.excepthook, threading.excepthook

    def on_exception(*details: Any) -> None:
        _signals.halt_all(for_good=not hasattr(sys, "ps1"))
        in_main(*details)

    def on_thread_exception(details: Any) -> None:
        _signals.halt_all(for_good=False)
        in_thread(details)

    sys.excepthook, threading.excepthook = on_exception, on_thread_exception


@atexit.register
def _close_all() -> None:
    _signals.halt_all(for_good=True)  # no motor waits for another device to close
    with contextlib.ExitStack() as stack:
        for device in _open.copy():
            stack.callback(device.close)


def _disown_all() -> None:
    """The end of a forked worker must not stop its parent's devices."""
    for device in _open:
        device._closing.set()
    _open.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
