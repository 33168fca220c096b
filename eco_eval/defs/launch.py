"""Runs an ecosystem's job for a command, so that each step exists once and every run shows in Dagster's UI."""

import json
import warnings
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any
from uuid import uuid4

import dagster as dg

from eco_eval.defs import naming
from eco_eval.defs.evaluation import evaluation_definitions, promotion_definitions
from eco_eval.defs.experiments import optimize_definitions, routing_definitions, sweep_definitions
from eco_eval.defs.instance import attended, fail_killed_runs, on_workers, open_instance
from eco_eval.defs.monitoring import monitoring_definitions
from eco_eval.defs.resources import RESOURCES, Plans
from eco_eval.defs.steps import COMMAND_TAG, Failed, asset_key, show_stack_traces
from eco_eval.errors import CannotMeasure
from eco_eval.messages import Message
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.progress import track
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem, overridden
from eco_eval.store.keys import Key

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
DEFINITIONS: dict[str, Callable[[Ecosystem], dg.Definitions]] = {
    "eval": evaluation_definitions,
    "promote": promotion_definitions,
    "sweep": sweep_definitions,
    "routing": routing_definitions,
    "optimize": optimize_definitions,
}


def execute(
    ecosystem: Ecosystem, job: str, options: Mapping[str, object] | None = None, plan: Plan | None = None
) -> str:
    """Run the job, and give the key of its outcome in the store. `plan` is the candidate, if the job needs one.

    A step's error is raised as it is. A refusal is not raised: the caller reads it from the outcome.
    """
    resolved = _resolve(ecosystem, job, DEFINITIONS[job](ecosystem), Plans(plan) if plan else Plans())
    run_config, candidate = QUIET | naming.run_config(job, options or {}), None
    with open_instance(ecosystem.project.dagster_home) as instance:
        if plan and resolved.partitions_def:
            instance.add_dynamic_partitions(naming.candidates_name(plan.name), [candidate := plan.candidate.key])
        if job == "eval" and candidate and on_workers():
            run_id = evaluate_on_workers(instance, ecosystem, run_config, candidate)
        else:
            run_id = _execute_here(instance, ecosystem, resolved, run_config=run_config, partition_key=candidate)
    return Key.JOB_OUTCOME(ecosystem.name, run_id)


def execute_day(ecosystem: Ecosystem, job: str, day: date, has_records: bool = True) -> None:
    """Run `drift` or `online`. A day without records runs `traffic` alone, and stays grey in the other assets."""
    resolved = _resolve(ecosystem, job, monitoring_definitions(ecosystem, day), Plans())
    assets = None if has_records else [asset_key(ecosystem, "traffic")]
    with open_instance(ecosystem.project.dagster_home) as instance:
        _execute_here(instance, ecosystem, resolved, run_config=QUIET, partition_key=str(day), asset_selection=assets)


def _resolve(ecosystem: Ecosystem, job: str, definitions: dg.Definitions, plans: object) -> dg.JobDefinition:
    resources = dg.Definitions(resources=RESOURCES | {"eco_plans": plans})
    return dg.Definitions.merge(definitions, resources).resolve_job_def(naming.job_name(ecosystem.name, job))


def _execute_here(instance: dg.DagsterInstance, ecosystem: Ecosystem, job: dg.JobDefinition, **run: Any) -> str:
    home, run_id, error = ecosystem.project.dagster_home, str(uuid4()), None
    fail_killed_runs(instance, home)
    try:
        with attended(home, run_id):
            job.execute_in_process(instance=instance, run_id=run_id, tags={COMMAND_TAG: "true"}, **run)
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
    except Failed as failure:
        error = failure.error
    finally:
        show_stack_traces()
    if error:
        raise error
    return run_id


def evaluate_on_workers(
    instance: dg.DagsterInstance, ecosystem: Ecosystem, run_config: Mapping[str, Any], candidate: str
) -> str:
    """Run the job and wait for it, and give its run id. A step's error is raised here, and a refusal is not."""
    folder, overrides = str(ecosystem.folder), json.dumps(ecosystem.overrides)
    job = dg.build_reconstructable_job(
        __name__, evaluation_job.__name__, (folder,), {"overrides": overrides}, reconstructor_working_directory=folder
    )
    warnings.filterwarnings("ignore", "Task name 'execute_plan'")  # dagster-celery registers it for every step
    resources = {**run_config.get("resources", {}), "eco_store": {"config": {"url": ecosystem.project.store_url}}}
    run_config, tags = {**run_config, "resources": resources}, {naming.PARTITION_TAG: candidate}
    with track("Waiting for the workers"), dg.execute_job(job, instance, run_config=run_config, tags=tags) as result:
        if result.dagster_run.status == dg.DagsterRunStatus.CANCELED:
            raise CannotMeasure(Message("", f"Run {result.run_id} was canceled.", "repeat"))
        if not result.success and (error := naming.error_of(ecosystem.project.store, ecosystem.name, result.run_id)):
            raise error
        return result.run_id


def evaluation_job(folder: str, overrides: str) -> dg.JobDefinition:
    """What a worker calls to rebuild the job, so the folder must have this path there too."""
    ecosystem = overridden(load_ecosystem(folder), json.loads(overrides))
    plans = Plans(compile_plan(ecosystem)) if ecosystem.overrides else RESOURCES["eco_plans"]
    return _resolve(ecosystem, "eval", evaluation_definitions(ecosystem), plans)
