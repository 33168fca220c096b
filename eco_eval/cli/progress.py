"""Shows progress on standard error: a bar in a terminal, an occasional line in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from eco_eval.progress import Task, debugger_has_terminal

SECONDS_BEFORE_BAR = 0.3
SECONDS_BETWEEN_LINES = 5
_one_at_a_time = threading.Lock()


@contextmanager
def show_progress(task: Task) -> Iterator[None]:
    """Quick tasks show nothing."""
    over = threading.Event()
    watcher = threading.Thread(target=_bar if sys.stderr.isatty() else _lines, args=(task, over), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _lines(task: Task, over: threading.Event) -> None:
    while not (over.wait(SECONDS_BETWEEN_LINES) or debugger_has_terminal.is_set()):
        state = task.note or (f"{task.done:,} of {task.total:,}" if task.total else "")
        print(f"{task.label}: {state}" if state else f"{task.label} ...", file=sys.stderr, flush=True)


def _bar(task: Task, over: threading.Event) -> None:
    if over.wait(SECONDS_BEFORE_BAR) or not _one_at_a_time.acquire(blocking=False):
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    label, counts = TextColumn("{task.description}", markup=False), (MofNCompleteColumn(), TimeRemainingColumn())
    plain, noted = (label, BarColumn(), *(counts if task.total else ())), (BarColumn(16), label)
    try:
        with Progress(*plain, console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task(task.label, total=task.total, completed=task.done)
            while not (over.wait(0.1) or debugger_has_terminal.is_set()):
                progress.columns = noted if task.note else plain
                progress.update(bar, completed=task.done, total=task.total, description=task.note or task.label)
    finally:
        _one_at_a_time.release()
