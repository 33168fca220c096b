"""Promotion: a job of its own, which a person or a pipeline starts."""

import dagster as dg

from eco_eval.defs.jobs import with_its_job
from eco_eval.defs.promotion.assets import promotion_asset
from eco_eval.defs.upstream import Deps
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem, deps: Deps = ()) -> dg.Definitions:
    if ecosystem.config.evaluation is None:
        return dg.Definitions()
    description = "Promote an evaluated candidate, as far as its evidence allows."
    return with_its_job(ecosystem, promotion_asset(ecosystem, deps), "promote", description)
