"""Promotion: a job of its own, which a person or a pipeline starts."""

import dagster as dg

from eco_eval.defs.naming import job_name
from eco_eval.defs.promotion.assets import promotion_asset
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem) -> dg.Definitions:
    if ecosystem.config.evaluation is None:
        return dg.Definitions()
    asset = promotion_asset(ecosystem)
    job = dg.define_asset_job(
        job_name(ecosystem.name, "promote"),
        [asset],
        description="Promote an evaluated candidate. The run tag eco_eval/to=staging stops it there.",
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(assets=[asset], jobs=[job])
