"""Long work announces itself here; whoever is listening (a terminal, the dashboard) shows it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass


@dataclass
class Task:
    """Work under way. Workers add to `done`; listeners read it at their own pace."""

    label: str
    total: int | None
    done: int = 0
    note: str = ""
    """How it is going, in words. Where there is one, it is shown in place of the counts."""

    def advance(self, steps: int = 1) -> None:
        self.done += steps


Listener = Callable[[Task], AbstractContextManager[object]]
_listeners: list[Listener] = []
output_descriptors = {1, 2}
debugger_has_terminal = threading.Event()
"""Once it is set, no progress is drawn there."""


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Have `listener` entered around every task that starts inside this block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def track(label: str, total: int | None = None) -> Iterator[Task]:
    """Announce a task for the length of the block."""
    task = Task(label, total)
    with ExitStack() as stack:
        for listener in list(_listeners):
            stack.enter_context(listener(task))
        yield task


def printed_to() -> set[tuple[int, int]]:
    """The device and inode of each file that this command's own output goes to."""
    found = set()
    for descriptor in output_descriptors:
        with suppress(OSError):
            found.add(((status := os.fstat(descriptor)).st_dev, status.st_ino))
    return found
