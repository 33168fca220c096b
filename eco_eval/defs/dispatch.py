"""Runs an evaluation from this process, with its steps on the workers."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dagster as dg

from eco_eval import errors
from eco_eval.defs import evaluation
from eco_eval.defs.jobs import resolve_job
from eco_eval.progress import track
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import store_url


def evaluation_job(folder: str) -> dg.JobDefinition:
    """What a worker calls to rebuild the job, so the folder must have this path there too."""
    ecosystem = load_ecosystem(folder)
    return resolve_job(evaluation.definitions(ecosystem), ecosystem, "eval")


def evaluate_on_workers(
    instance: dg.DagsterInstance, folder: Path, run_config: Mapping[str, Any], tags: Mapping[str, str]
) -> str:
    """Wait for the job, and give its run id. A closed gate is an answer; a step's error is raised here again."""
    job = dg.build_reconstructable_job(
        __name__, evaluation_job.__name__, (str(folder),), reconstructor_working_directory=str(folder)
    )
    warnings.filterwarnings("ignore", "Task name 'execute_plan'")  # dagster-celery registers it for every step
    run_config = {**run_config, "resources": {"eco_store": {"config": {"url": store_url()}}}}
    with track("Waiting for the workers"), dg.execute_job(job, instance, run_config=run_config, tags=tags) as result:
        failures = [getattr(event.event_specific_data, "error", None) for event in result.all_events]
        for failure in filter(None, failures):
            if failure.cls_name != "DagsterAssetCheckFailedError":
                raise _as_raised(failure.cause or failure)
        if not (result.success or any(failures)):
            raise errors.CannotMeasure(f"The workers did not finish run {result.run_id}. The Dagster UI has its log.")
        return result.run_id


def _as_raised(failure: Any) -> errors.EcoEvalError:
    """Only a class name and a message come back from a worker."""
    kind = getattr(errors, failure.cls_name or "", None)
    if isinstance(kind, type) and issubclass(kind, errors.EcoEvalError):
        return kind("On a worker: " + failure.message.partition(": ")[2].strip())
    first_error = failure.message.partition("Stack Trace:")[0].strip()
    return errors.CannotMeasure(f"The workers or their broker failed: {first_error}")
