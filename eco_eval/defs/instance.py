"""The Dagster instance that the command line, the daemon and the UI share, and where its steps run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import dagster as dg
from filelock import FileLock, Timeout

from eco_eval.errors import BadInput, StoreError
from eco_eval.secrets import read_secret
from eco_eval.store.local import write_atomically

SETTINGS = b"""\
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
  dequeue_use_threads: true
# Backfills never take every place, so a person's run starts at once.
concurrency:
  runs:
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 2}
      - {key: eco_eval/backlog, limit: 2}
"""
"""Add to these only at the end: a dagster.yaml that holds just their beginning has not been edited, and is updated."""
BROKER = "ECO_EVAL_BROKER_URL"
# Capturing a step's output would take the terminal away from the progress bar.
# This is how dagster.yaml names the manager that captures nothing.
WITHOUT_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


def open_instance(folder: Path) -> dg.DagsterInstance:
    """Created under a lock, since several first runs may start at once."""
    try:
        with FileLock(folder / ".eco_eval.lock"):
            written = path.read_bytes() if (path := folder / "dagster.yaml").exists() else b""
            if written != SETTINGS and SETTINGS.startswith(written):
                write_atomically(path, SETTINGS)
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


def on_workers() -> bool:
    """Whether ECO_EVAL_EXECUTOR asks for Celery."""
    choice = os.environ.get("ECO_EVAL_EXECUTOR") or "in_process"
    if choice not in ("in_process", "celery"):
        raise BadInput(f"ECO_EVAL_EXECUTOR is {choice!r}. Choose in_process or celery.")
    return choice == "celery"


def executor() -> dg.ExecutorDefinition:
    """In one process, since calls run concurrently inside a step; or on workers, with ECO_EVAL_EXECUTOR=celery."""
    if not on_workers():
        return dg.in_process_executor
    try:
        from dagster_celery import celery_executor
    except ImportError as error:
        raise BadInput("ECO_EVAL_EXECUTOR=celery needs the cluster extra: pip install '.[cluster]'.") from error
    read_secret(BROKER)
    # By name, so that the password in the URL is never stored with a run.
    return celery_executor.configured({"broker": {"env": BROKER}, "backend": {"env": BROKER}})
