"""Runs an ecosystem's Dagster job for a command, so that each step exists once and every run shows in the UI."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import dagster as dg

from eco_eval.defs import naming
from eco_eval.defs.executor import on_workers
from eco_eval.defs.instance import attended, fail_killed_runs, history_held_open, open_instance
from eco_eval.defs.jobs import Topic, resolve_job
from eco_eval.defs.resources import Plans
from eco_eval.plan.plan import Plan
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store.keys import Key

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(
    topic: Topic,
    ecosystem: Ecosystem,
    job_name: str,
    partition: str | None = None,
    options: Mapping[str, object] | None = None,
    plan: Plan | None = None,
) -> str:
    """Run the job, and give the key of its outcome in the store. `plan` spares the job compiling it again.

    A step's error is raised as it is. A refusal is not raised: the caller reads it from the outcome.
    """
    job = resolve_job(topic, ecosystem, job_name, eco_plans=Plans(plan) if plan else Plans())
    run_config = QUIET | naming.run_config(job_name, options or {})
    with open_instance(home := ecosystem.project.dagster_home) as instance:
        fail_killed_runs(instance, home)
        if partition and isinstance(partitions := job.partitions_def, dg.DynamicPartitionsDefinition):
            instance.add_dynamic_partitions(str(partitions.name), [partition])
        if job_name == "eval" and partition and on_workers():
            from eco_eval.defs.dispatch import evaluate_on_workers

            run_id = evaluate_on_workers(instance, ecosystem, run_config, partition)
        else:
            run_id = _execute_here(instance, home, job, run_config, partition)
    return Key.JOB_OUTCOME(ecosystem.name, run_id)


def _execute_here(
    instance: dg.DagsterInstance,
    home: Path,
    job: dg.JobDefinition,
    run_config: Mapping[str, Any],
    partition: str | None,
) -> str:
    run_id = str(uuid4())
    try:
        with attended(home, run_id), history_held_open(home, run_id):
            job.execute_in_process(run_config, instance, partition_key=partition, run_id=run_id)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except Exception as error:
        if type(error).__name__ not in naming.REFUSALS:
            raise
    return run_id
