"""Runs an ecosystem's Dagster job in this process, so that each step exists once and every run shows in the UI."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from uuid import uuid4

import dagster as dg
from dagster._core.errors import DagsterAssetCheckFailedError

from eco_eval.defs.dispatch import evaluate_on_workers
from eco_eval.defs.executor import on_workers
from eco_eval.defs.instance import attended, dagster_home, open_instance
from eco_eval.defs.jobs import resolve_job
from eco_eval.defs.resources import Plans
from eco_eval.defs.sqlite_events import databases_held_open
from eco_eval.plan.plan import Plan
from eco_eval.spec.ecosystem import Ecosystem

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(
    define: Callable[[Ecosystem], dg.Definitions],
    ecosystem: Ecosystem,
    job_name: str,
    partition: str | None = None,
    tags: Mapping[str, object] | None = None,
    plan: Plan | None = None,
) -> dg.DagsterRun:
    """A step's error is raised as it is. A failed check or `Failure` is an answer, for the caller to read.

    Tags whose value is None are left out. `plan` spares the job compiling it again.
    """
    with warnings.catch_warnings(), databases_held_open(dagster_home()), open_instance() as instance:
        for category in (dg.BetaWarning, dg.PreviewWarning):
            warnings.simplefilter("ignore", category)
        job = resolve_job(define(ecosystem), ecosystem, job_name, eco_plans=Plans(plan) if plan else Plans())
        if partition and isinstance(partitions := job.partitions_def, dg.DynamicPartitionsDefinition):
            instance.add_dynamic_partitions(str(partitions.name), [partition])
        texts = {name: str(value) for name, value in (tags or {}).items() if value is not None}
        if job_name == "eval" and partition and on_workers():
            run_id = evaluate_on_workers(instance, ecosystem.folder, QUIET, texts | {"dagster/partition": partition})
        else:
            run_id = str(uuid4())
            with suppress(dg.Failure, DagsterAssetCheckFailedError), attended(instance, run_id), _plain_interrupts():
                job.execute_in_process(QUIET, instance, partition_key=partition, run_id=run_id, tags=texts)
        finished = instance.get_run_by_id(run_id)
    assert finished is not None
    return finished


@contextmanager
def _plain_interrupts() -> Iterator[None]:
    try:
        yield
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
