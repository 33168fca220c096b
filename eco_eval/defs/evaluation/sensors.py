"""Evaluates each new candidate once."""

import dagster as dg

from eco_eval.defs.naming import candidates_name, job_name
from eco_eval.defs.resources import StoreResource
from eco_eval.defs.upstream import Deps, record_versions
from eco_eval.golden.read import ReadWhenChanged
from eco_eval.plan.compile import compile_plan
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem

SECONDS_BETWEEN_TICKS = 10


def candidate_sensor(ecosystem: Ecosystem, job: object, deps: Deps) -> dg.SensorDefinition:
    read = ReadWhenChanged()

    @dg.sensor(
        name=job_name(ecosystem.name, "new_candidate"),
        job=job,  # type: ignore[arg-type]
        minimum_interval_seconds=SECONDS_BETWEEN_TICKS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_candidate(context: dg.SensorEvaluationContext, eco_store: StoreResource) -> dg.SensorResult:
        """Evaluates the candidate when its config, prompt, code or golden set changes."""
        record_versions(context.instance, eco_store.open(), ecosystem.name, deps)
        plan = compile_plan(load_ecosystem(ecosystem.folder), verify=False, read=read)
        archive, candidate, wanted = Archive(eco_store.open(), plan.name), plan.candidate, plan.settings.replicates
        runs = map(archive.run, archive.run_ids(candidate.hash))
        if sum(run.replicates for run in runs if not run.preview) >= wanted:
            return dg.SensorResult(skip_reason=f"{candidate.key} has been run already.")
        same = dg.RunsFilter(job_name=job_name(plan.name, "eval"), tags={"dagster/partition": candidate.key})
        if any(not run.is_finished for run in context.instance.get_runs(same)):
            return dg.SensorResult(skip_reason=f"{candidate.key} is being run.")
        partitions = dg.DynamicPartitionsDefinition(name=candidates_name(plan.name))
        return dg.SensorResult(
            run_requests=[dg.RunRequest(run_key=f"{candidate.hash}-{wanted}", partition_key=candidate.key)],
            dynamic_partitions_requests=[partitions.build_add_request([candidate.key])],
        )

    return new_candidate
