"""A router's modes, side by side."""

import dagster as dg

from eco_eval.defs.naming import job_name
from eco_eval.defs.routing.assets import routing_asset
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem) -> dg.Definitions:
    if ecosystem.config.routing is None:
        return dg.Definitions()
    asset = routing_asset(ecosystem)
    job = dg.define_asset_job(
        job_name(ecosystem.name, "routing"),
        [asset],
        description="Score the router in each mode, and recommend one.",
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(assets=[asset], jobs=[job])
