"""Runs an ecosystem's Dagster job in this process, so that each step exists once and every run shows in the UI."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from uuid import uuid4

import dagster as dg
from dagster._core.errors import DagsterAssetCheckFailedError

from eco_eval.defs import naming
from eco_eval.defs.instance import open_instance
from eco_eval.defs.resources import RESOURCES, Plans
from eco_eval.evaluation.plan import Plan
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
    resources = RESOURCES | {"eco_plans": Plans(plan) if plan else Plans()}
    with warnings.catch_warnings(), open_instance() as instance:
        for category in (dg.BetaWarning, dg.PreviewWarning):
            warnings.simplefilter("ignore", category)
        definitions = dg.Definitions.merge(define(ecosystem), dg.Definitions(resources=resources))
        job = definitions.resolve_job_def(naming.job_name(ecosystem.name, job_name))
        if partition and isinstance(partitions := job.partitions_def, dg.DynamicPartitionsDefinition):
            instance.add_dynamic_partitions(str(partitions.name), [partition])
        run_id = str(uuid4())
        with suppress(dg.Failure, DagsterAssetCheckFailedError):
            job.execute_in_process(
                run_config=QUIET,
                instance=instance,
                partition_key=partition,
                run_id=run_id,
                tags={name: str(value) for name, value in (tags or {}).items() if value is not None},
            )
        finished = instance.get_run_by_id(run_id)
    assert finished is not None
    return finished
