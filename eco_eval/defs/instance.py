"""The Dagster instance that the command line, the daemon and the UI share."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import dagster as dg
from filelock import FileLock, Timeout

from eco_eval.defs.executor import on_workers
from eco_eval.errors import StoreError
from eco_eval.store.local import write_atomically

SETTINGS = b"""\
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
"""
# Capturing a step's output would take the terminal away from the progress bar.
# This is how dagster.yaml names the manager that captures nothing.
WITHOUT_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


def open_instance(folder: Path) -> dg.DagsterInstance:
    """Created under a lock, since several first runs may start at once."""
    try:
        with FileLock(folder / ".eco_eval.lock"):
            if not (folder / "dagster.yaml").exists():
                write_atomically(folder / "dagster.yaml", SETTINGS)
            instance = dg.DagsterInstance.local_temp(str(folder), WITHOUT_CAPTURE)
    except OSError as error:
        raise StoreError(f"Cannot use {folder} as Dagster's home: {error.strerror}.") from error
    return instance


@contextmanager
def attended(home: Path, run_id: str) -> Iterator[None]:
    """Hold a lock for as long as this process works on a run, so that `fail_killed_runs` can tell if it dies."""
    path = home / "attended" / f"{run_id}.{uuid4().hex}.lock"
    with FileLock(path):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


@dg.resource(description="Shows that the run's process is alive.")
def attendance(context: dg.InitResourceContext) -> Iterator[None]:
    with ExitStack() as stack:
        # A dead worker's step goes to another, so its run lives on.
        if context.run and (home := os.environ.get("DAGSTER_HOME")) and not on_workers():
            stack.enter_context(attended(Path(home).expanduser(), context.run.run_id))
        yield


def fail_killed_runs(instance: dg.DagsterInstance, home: Path) -> None:
    """A run whose process was killed would show as running for ever, and hold a place in the queue."""
    for path in (home / "attended").glob("*.lock"):
        with suppress(Timeout), FileLock(path, blocking=False):
            if (run := instance.get_run_by_id(path.name.partition(".")[0])) and not run.is_finished:
                instance.report_run_failed(run, "The process of this run was killed.")
            path.unlink(missing_ok=True)


@contextmanager
def history_held_open(home: Path, run_id: str) -> Iterator[None]:
    """Speed a short job up: Dagster connects to SQLite for each event, and a file's last connection closes slowly."""
    history = home / "history"
    with ExitStack() as stack:
        if (history / "runs" / "index.db").exists():
            for name in ("runs.db", "runs/index.db", f"runs/{run_id}.db"):
                idle = stack.enter_context(closing(sqlite3.connect(history / name, timeout=30)))
                idle.executescript("PRAGMA journal_mode = WAL; PRAGMA schema_version")
        yield
