"""The race between an ecosystem's variants: a job that a person starts."""

import dagster as dg

from eco_eval.defs.jobs import with_its_job
from eco_eval.defs.sweep.assets import sweep_asset
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem) -> dg.Definitions:
    if not (ecosystem.config.variants and ecosystem.config.evaluation):
        return dg.Definitions()
    description = "Race the variants on the same cases, and recommend the cheapest that none beats."
    return with_its_job(ecosystem, sweep_asset(ecosystem), "sweep", description)
