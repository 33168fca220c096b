"""The prompt proposal asset."""

from typing import Any

import dagster as dg

from eco_eval.defs.evaluation.metadata import table
from eco_eval.defs.progress import progress_in_store
from eco_eval.experiments.tuning.goal import compile_goal
from eco_eval.experiments.tuning.optimize import optimize
from eco_eval.experiments.tuning.records import PromptProposal
from eco_eval.reports.proposal import attempt_rows
from eco_eval.spec.ecosystem import Ecosystem, identifier
from eco_eval.store.keys import Key


def proposal_asset(ecosystem: Ecosystem) -> dg.AssetsDefinition:
    prefix = identifier(ecosystem.name)
    resources = {"eco_store", "eco_plans", "eco_optimize_options"}

    @dg.asset(key_prefix=prefix, group_name=f"{prefix}/improve", required_resource_keys=resources)
    def prompt_proposal(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """A prompt that beats the served one on unseen cases, or the finding that none did. It serves nothing."""
        overrides = context.resources.eco_optimize_options.model_dump()
        goal = compile_goal(context.resources.eco_plans.of(ecosystem.folder), overrides)
        store = context.resources.eco_store.open(ecosystem.project)
        with progress_in_store(store, Key.JOB_PROGRESS(ecosystem.name, context.run.run_id)):
            proposal = optimize(goal, store)
        store.save(Key.JOB_OUTCOME(ecosystem.name, context.run.run_id), proposal)
        return dg.MaterializeResult(metadata=_metadata(proposal), data_version=dg.DataVersion(proposal.id))

    return prompt_proposal


def _metadata(proposal: PromptProposal) -> dict[str, Any]:
    metadata = {
        "verdict": proposal.headline,
        "attempts": table(attempt_rows(proposal)),
        "target calls": proposal.usage["target"].calls,
        "in MLflow": proposal.uri or "no",
    }
    if lift := proposal.lift:
        metadata |= {"lift": lift.gain, "95% interval": lift.interval_text, "diff": proposal.diff}
        metadata |= {"fixed": lift.fixed, "broken": lift.broken}
    return metadata
