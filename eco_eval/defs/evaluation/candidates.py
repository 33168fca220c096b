"""Ties a Dagster run of a candidate's partition to the plan and the stored run that it works on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg

from eco_eval.defs import naming
from eco_eval.defs.progress import progress_in_store
from eco_eval.defs.upstream import Deps, record_versions
from eco_eval.errors import BadInput
from eco_eval.gate.evaluation import Evaluation
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.run.runs import RunOptions, open_run
from eco_eval.spec.ecosystem import Ecosystem, identifier
from eco_eval.store.keys import Key

Context = dg.AssetExecutionContext


def by_candidate(
    ecosystem: Ecosystem, group: str = "eval", resources: Sequence[str] = ("eco_eval_options",)
) -> dict[str, Any]:
    """The arguments that every asset partitioned by candidate shares."""
    return {
        "key_prefix": identifier(ecosystem.name),
        "group_name": f"{identifier(ecosystem.name)}/{group}",
        "partitions_def": dg.DynamicPartitionsDefinition(name=naming.candidates_name(ecosystem.name)),
        "required_resource_keys": {"eco_store", "eco_plans", "eco_attendance", *resources},
    }


def current_plan(context: Context, ecosystem: Ecosystem, deps: Deps = ()) -> Plan:
    """The plan for this partition. It must be the candidate in the folder, since an older one's code is gone."""
    record_versions(context.instance, context.resources.eco_store.open(ecosystem.project), ecosystem.name, deps)
    plan: Plan = context.resources.eco_plans.of(ecosystem.folder)
    if not context.partition_key.endswith(f"-{plan.candidate.hash}"):
        raise BadInput(f"{context.partition_key} is no longer what {ecosystem.folder} holds. Run {plan.candidate.key}.")
    return plan


@contextmanager
def evaluation_of(
    context: Context, ecosystem: Ecosystem, deps: Deps, *, may_start: bool = False
) -> Iterator[Evaluation]:
    """The stored run that this Dagster run works on. An asset that is materialized alone uses the latest run."""
    plan, store = current_plan(context, ecosystem, deps), context.resources.eco_store.open(ecosystem.project)
    archive, options = Archive(store, plan.name), context.resources.eco_eval_options
    outcome = Key.JOB_OUTCOME(plan.name, context.run.run_id)
    if run_id := store.find(outcome, str):
        run = archive.run(run_id)
    elif may_start:
        run = open_run(plan, archive, RunOptions(options.replicates, options.max_cases, options.rescore))
        store.save(outcome, run.id)
    elif earlier := archive.run_ids(plan.candidate.hash):
        run = archive.run(earlier[0])
    else:
        raise BadInput(f"{plan.candidate.key} has no outputs yet. Materialize replicate_outputs first.")
    evaluation = Evaluation(plan, archive, run, context.run.run_id)
    evaluation.spending.unattended = options.unattended
    with progress_in_store(store, Key.JOB_PROGRESS(plan.name, context.run.run_id)):
        yield evaluation
