"""Every open device is closed, and every motor stopped, however the program ends."""

import atexit
import contextlib
import functools
import os
import signal
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Self

from bayestrack.devices.protocols import DeviceError

_open: list["Device"] = []


class Device(ABC):
    """A context manager that is also closed when the interpreter exits."""

    _has_motors = False

    def __init__(self) -> None:
        self._closing = threading.Event()
        self._close_lock = threading.RLock()
        _open.append(self)
        if self._has_motors:
            _hook_exceptions()
        _update_handlers()

    def close(self) -> None:
        """Stop the device and let go of it. Closing again does nothing."""
        with self._close_lock:
            if self in _open:
                self._closing.set()
                self._shut_down()  # if Ctrl-C cuts this short, the exit hook tries again
                _open.remove(self)
                _update_handlers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closing.is_set():
            raise DeviceError("the device is closed; use it inside its `with` block")

    @abstractmethod
    def _shut_down(self) -> None: ...

    def _abort(self, *, for_good: bool) -> None:  # noqa: B027
        """Halt any motors without waiting for an answer; `for_good`, take no more commands."""


@contextlib.contextmanager
def undo_on_failure(undo: Callable[[], object]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        undo()
        raise


def _on_fatal_signal(number: int, _: FrameType | None) -> None:
    _abort_all()
    raise SystemExit(128 + number)


def _on_suspend(number: int, _: FrameType | None) -> None:
    _abort_all(for_good=False)
    signal.raise_signal(signal.SIGSTOP)


# These end or freeze a process without running `finally` blocks. Ctrl-C needs no help.
_HANDLERS = {
    getattr(signal, name): _on_suspend if name == "SIGTSTP" else _on_fatal_signal
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK", "SIGTSTP")
    if hasattr(signal, name)
}


def _abort_all(*, for_good: bool = True) -> None:
    for device in _open.copy():
        device._abort(for_good=for_good)


@functools.cache
def _hook_exceptions() -> None:
    """An uncaught exception need not end the process: a prompt or another thread may live on."""
    in_main, in_thread = sys.excepthook, threading.excepthook

    def on_exception(*details: Any) -> None:
        _abort_all(for_good=not hasattr(sys, "ps1"))
        in_main(*details)

    def on_thread_exception(details: Any) -> None:
        _abort_all(for_good=False)
        in_thread(details)

    sys.excepthook, threading.excepthook = on_exception, on_thread_exception


def _update_handlers() -> None:
    """Catch those signals while motors are about, unless the program has its own handler."""
    if threading.current_thread() is threading.main_thread():
        needed = any(device._has_motors for device in _open)
        for number, ours in _HANDLERS.items():
            handler = signal.getsignal(number)
            if needed and handler == signal.SIG_DFL:
                signal.signal(number, ours)
            elif not needed and handler is ours:
                signal.signal(number, signal.SIG_DFL)


@atexit.register
def _close_all() -> None:
    _abort_all()  # no motor waits for another device to close
    with contextlib.ExitStack() as stack:
        for device in _open.copy():
            stack.callback(device.close)


def _disown_all() -> None:
    """The end of a forked worker must not stop its parent's devices."""
    for device in _open:
        device._closing.set()
    _open.clear()
    _update_handlers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
