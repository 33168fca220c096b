"""Runs an evaluation from this process, with its steps on the workers."""

from collections.abc import Mapping

import dagster as dg

from eco_eval.defs import evaluation, naming
from eco_eval.defs.resources import RESOURCES
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.store import store_url


def evaluation_job(folder: str) -> dg.JobDefinition:
    """What a worker calls to rebuild the job, so the folder must have this path there too."""
    ecosystem = load_ecosystem(folder)
    definitions = dg.Definitions.merge(evaluation.definitions(ecosystem), dg.Definitions(resources=RESOURCES))
    return definitions.resolve_job_def(naming.job_name(ecosystem.name, "eval"))


def evaluate_on_workers(
    instance: dg.DagsterInstance, ecosystem: Ecosystem, candidate: str, tags: Mapping[str, str]
) -> dg.DagsterRun:
    """Wait for the job. A closed gate is an answer, which the caller reads from the store; a step's error is raised."""
    instance.add_dynamic_partitions(naming.candidates_name(ecosystem.name), [candidate])
    job = dg.build_reconstructable_job(
        __name__,
        evaluation_job.__name__,
        (str(ecosystem.folder),),
        reconstructor_working_directory=str(ecosystem.folder),
    )
    run_config = {
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        "resources": {"eco_store": {"config": {"url": store_url()}}},
    }
    with dg.execute_job(job, instance, run_config=run_config, tags={**tags, "dagster/partition": candidate}) as result:
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        for error in filter(None, errors):
            if error.cls_name != "DagsterAssetCheckFailedError":
                cause = error.cause or error
                kind = BadInput if cause.cls_name == BadInput.__name__ else CannotMeasure
                raise kind(cause.message.partition(": ")[2].strip())
        if not (result.success or errors):
            raise CannotMeasure(f"The workers did not finish run {result.run_id}. The Dagster UI has its log.")
        finished = instance.get_run_by_id(result.run_id)
    assert finished is not None
    return finished
