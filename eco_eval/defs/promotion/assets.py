"""The promotion asset."""

import dagster as dg

from eco_eval.defs import naming
from eco_eval.defs.evaluation.candidates import by_candidate, current_plan
from eco_eval.promotion.promote import promote
from eco_eval.spec.ecosystem import Ecosystem, identifier


def promotion_asset(ecosystem: Ecosystem) -> dg.AssetsDefinition:
    @dg.asset(**by_candidate(ecosystem), deps=[dg.AssetKey([identifier(ecosystem.name), "champion_comparison"])])
    def promotion(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """The candidate's stage in MLflow. It reads the gate itself: a failed check blocks only its own run."""
        plan, store, tags = (
            current_plan(context, ecosystem.folder),
            context.resources.eco_store.open(),
            context.run.tags,
        )
        result = promote(
            plan, store, context.resources.eco_tracking, tags.get(naming.AIM_TAG, "prod"), tags.get(naming.OVERRIDE_TAG)
        )
        store.save(naming.outcome_key(plan.name, context.run.run_id), result)
        if result.stage is None:
            raise dg.Failure("Promotion was refused.", {"reasons": result.reasons}, allow_retries=False)
        return dg.MaterializeResult(
            metadata={
                "stage": result.stage,
                "why": "; ".join(result.reasons),
                "model version": str(result.version),
                "quality": result.quality,
            }
        )

    return promotion
