"""Ties a Dagster run of a candidate's partition to the plan and the stored run that it works on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from eco_eval.defs import naming
from eco_eval.defs.progress import progress_in_store
from eco_eval.errors import BadInput
from eco_eval.gate.evaluation import Evaluation
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.run.runs import RunOptions, open_run
from eco_eval.spec.ecosystem import Ecosystem, identifier


def by_candidate(ecosystem: Ecosystem, group: str = "eval") -> dict[str, Any]:
    """The arguments that every asset partitioned by candidate shares."""
    return {
        "key_prefix": identifier(ecosystem.name),
        "group_name": f"{identifier(ecosystem.name)}/{group}",
        "partitions_def": dg.DynamicPartitionsDefinition(name=naming.candidates_name(ecosystem.name)),
        "required_resource_keys": {"eco_store", "eco_plans", "eco_tracking"},
    }


def current_plan(context: dg.AssetExecutionContext, folder: Path) -> Plan:
    """Only the candidate that is in the folder can run: an older one's code and config are gone."""
    plan: Plan = context.resources.eco_plans.of(folder)
    if not context.partition_key.endswith(f"-{plan.candidate.hash}"):
        raise BadInput(f"{context.partition_key} is no longer what {folder} holds. Run {plan.candidate.key}.")
    return plan


@contextmanager
def steps_of(context: dg.AssetExecutionContext, folder: Path, *, may_start: bool = False) -> Iterator[Evaluation]:
    """The stored run that this Dagster run works on. A later asset materialized alone takes the candidate's last."""
    plan, store = current_plan(context, folder), context.resources.eco_store.open()
    archive, dagster_run = Archive(store, plan.name), context.instance.get_run_by_id(context.run.run_id)
    tags = (dagster_run or context.run).tags
    if run_id := tags.get(naming.RUN_TAG):
        run = archive.run(run_id)
    elif may_start:
        run = open_run(plan, archive, _options(tags))
        context.instance.add_run_tags(context.run.run_id, {naming.RUN_TAG: run.id})
    elif earlier := archive.run_ids(plan.candidate.hash):
        run = archive.run(earlier[0])
    else:
        raise BadInput(f"{plan.candidate.key} has no outputs yet. Materialize replicate_outputs first.")
    with progress_in_store(store, naming.progress_key(plan.name, context.run.run_id)):
        yield Evaluation(plan, archive, run, context.run.run_id)


def _options(tags: Any) -> RunOptions:
    replicates, max_cases = (
        int(tags[tag]) if tag in tags else None for tag in (naming.REPLICATES_TAG, naming.MAX_CASES_TAG)
    )
    return RunOptions(replicates, max_cases, naming.RESCORE_TAG in tags)
