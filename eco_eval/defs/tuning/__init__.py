"""The search for a better prompt: a job that a person starts."""

import dagster as dg

from eco_eval.defs.jobs import with_its_job
from eco_eval.defs.tuning.assets import proposal_asset
from eco_eval.spec.ecosystem import Ecosystem


def definitions(ecosystem: Ecosystem) -> dg.Definitions:
    has_prompt = any("prompt" in key.lower() for key in ecosystem.serving)
    wanted = ecosystem.config.evaluation and (ecosystem.config.optimize or has_prompt)
    return search_definitions(ecosystem) if wanted else dg.Definitions()


def search_definitions(ecosystem: Ecosystem) -> dg.Definitions:
    """For any ecosystem: the command line can name a prompt that the config does not."""
    description = "Search for a better prompt. It proposes one, and changes nothing that is served."
    return with_its_job(ecosystem, proposal_asset(ecosystem), "optimize", description)
