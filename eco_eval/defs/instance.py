"""The Dagster instance that the command line, the daemon and the UI share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from eco_eval.errors import StoreError
from eco_eval.store import home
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
WITHOUT_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


def dagster_home() -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or home() / "dagster").expanduser().absolute()


def open_instance() -> dg.DagsterInstance:
    """Created under a lock, since several first runs may start at once."""
    folder = dagster_home()
    try:
        with FileLock(folder / ".eco_eval.lock"):
            if not (folder / "dagster.yaml").exists():
                write_atomically(folder / "dagster.yaml", SETTINGS)
            instance = dg.DagsterInstance.local_temp(str(folder), WITHOUT_CAPTURE)
    except OSError as error:
        raise StoreError(f"Cannot use {folder} as Dagster's home: {error.strerror}.") from error
    return instance


@contextmanager
def attended(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Vouch for a run in this process. A killed one would show as running for ever, and hold a place in the queue."""
    locks = dagster_home() / "attended"
    for path in locks.glob("*.lock"):
        with suppress(Timeout), FileLock(path, blocking=False):
            if (run := instance.get_run_by_id(path.stem)) and not run.is_finished:
                instance.report_run_failed(run, "The process of this run was killed.")
            path.unlink(missing_ok=True)
    with FileLock(locks / f"{run_id}.lock"):
        yield
