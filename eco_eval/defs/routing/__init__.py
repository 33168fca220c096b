"""A router's modes, side by side."""

import dagster as dg

from eco_eval.defs.jobs import with_its_job
from eco_eval.defs.routing.assets import routing_asset
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem) -> dg.Definitions:
    if ecosystem.config.routing is None:
        return dg.Definitions()
    description = "Score the router in each mode, and recommend one."
    return with_its_job(ecosystem, routing_asset(ecosystem), "routing", description)
