"""Runs an evaluation from this process, with its steps on the workers."""

import json
import warnings
from collections.abc import Mapping
from typing import Any

import dagster as dg

from eco_eval.defs import evaluation, naming
from eco_eval.defs.failures import fault_of
from eco_eval.defs.jobs import resolve_job
from eco_eval.defs.resources import Plans
from eco_eval.errors import CannotMeasure
from eco_eval.plan.compile import compile_plan
from eco_eval.progress import track
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.spec.overrides import overridden


def evaluation_job(folder: str, overrides: str) -> dg.JobDefinition:
    """What a worker calls to rebuild the job, so the folder must have this path there too."""
    ecosystem = overridden(load_ecosystem(folder), json.loads(overrides))
    resources = {"eco_plans": Plans(compile_plan(ecosystem))} if ecosystem.overrides else {}
    return resolve_job(evaluation.definitions, ecosystem, "eval", **resources)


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
        if fault := fault_of(instance, result.run_id):
            raise type(fault)(f"On a worker: {fault}")
        if result.dagster_run.status == dg.DagsterRunStatus.CANCELED:
            raise CannotMeasure(f"Run {result.run_id} was canceled. Run the same command to continue.")
        return result.run_id
