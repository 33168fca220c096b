"""The promotion asset."""

from functools import partial

import dagster as dg

from eco_eval.defs.evaluation.candidates import by_candidate, current_plan
from eco_eval.defs.upstream import Deps
from eco_eval.promotion.promote import promote
from eco_eval.spec.ecosystem import Ecosystem, identifier
from eco_eval.store.keys import Key


def promotion_asset(ecosystem: Ecosystem, deps: Deps) -> dg.AssetsDefinition:
    shared = by_candidate(ecosystem, resources=["eco_tracking", "eco_promote_options"])

    @dg.asset(**shared, deps=[dg.AssetKey([identifier(ecosystem.name), "champion_comparison"])])
    def promotion(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """The candidate's stage in MLflow. It reads the gate itself: a failed check blocks only its own run."""
        plan, store = current_plan(context, ecosystem, deps), context.resources.eco_store.open(ecosystem.project)
        tracking = partial(context.resources.eco_tracking.start_run, context)
        options = context.resources.eco_promote_options
        result = promote(plan, store, tracking, options.to, options.override, options.champion)
        store.save(Key.JOB_OUTCOME(plan.name, context.run.run_id), result)
        if result.stage is None:
            raise dg.Failure("Promotion was refused.", {"reasons": result.reasons}, allow_retries=False)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(f"{plan.candidate.hash}-{result.stage}"),
            metadata={
                "stage": result.stage,
                "why": "; ".join(result.reasons),
                "model version": str(result.version),
                "quality": result.quality,
            },
        )

    return promotion
