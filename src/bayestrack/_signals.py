"""Signals that would end or freeze the process while motors run or files are half written."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_NAMES = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK", "SIGTSTP")
_DEFAULTS: dict[int, object] = {
    signal.SIGINT: signal.default_int_handler,
    **{getattr(signal, name): signal.SIG_DFL for name in _NAMES if hasattr(signal, name)},
}
_IN_FLIGHT = 0.1  # seconds for another thread's command, already on its way, to reach the unit

# How to halt each set of motors, given whether that is for good. None marks a loop.
_guards: dict[object, Callable[[bool], None] | None] = {}
halting = False
"""True while a signal halts the motors or freezes the process: no command may start them."""


@contextmanager
def guard(halt: Callable[[bool], None] | None = None) -> Iterator[None]:
    """While the block lasts, a signal that the program does not handle first calls `halt`.

    Then Ctrl-C raises `KeyboardInterrupt`, Ctrl-Z suspends, and the others raise `SystemExit`, so
    that clean-up runs. A block without `halt` is a loop that cannot be frozen: Ctrl-Z ends it too.
    """
    key = object()
    _guards[key] = halt
    try:
        update_handlers()
        yield
    finally:
        _guards.pop(key, None)
        update_handlers()


def halt_all(*, for_good: bool) -> None:
    for halt in filter(None, list(_guards.values())):
        halt(for_good)


def update_handlers() -> None:
    """Take the signals that nobody handles while anything is guarded, and then give them back."""
    if threading.current_thread() is threading.main_thread():
        for number, default in _DEFAULTS.items():
            old, new = (default, _on_signal) if _guards else (_on_signal, default)
            if signal.getsignal(number) is old:
                signal.signal(number, new)  # type: ignore[arg-type]


def _on_signal(number: int, _: object) -> None:
    global halting
    suspends = number == getattr(signal, "SIGTSTP", None) and None not in _guards.values()
    before, halting = halting, True
    try:
        halt_all(for_good=not suspends and number != signal.SIGINT)
        if not suspends:
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
        time.sleep(_IN_FLIGHT)
        halt_all(for_good=False)
        signal.raise_signal(signal.SIGSTOP)
    finally:
        halting = before


def _disown_all() -> None:
    """A signal to a forked worker must not stop its parent's motors."""
    _guards.clear()
    update_handlers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
