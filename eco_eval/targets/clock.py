"""Lets a call that has several steps tell the engine which of them `evaluation.timeout` applies to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

clock_switch: ContextVar[Callable[[bool], None]] = ContextVar("clock_switch", default=lambda running: None)
"""Restarts or stops the clock of the call that is running. The engine sets it for each of its workers."""


def stop_clock() -> None:
    """From here on, only `timed` steps can time out."""
    clock_switch.get()(False)


@contextmanager
def timed() -> Iterator[None]:
    """Gives one step the whole timeout. If it overran, and the engine has given up on the call, no step follows."""
    clock_switch.get()(True)
    try:
        yield
    finally:
        stop_clock()
