"""What the topics' jobs have in common."""

import dagster as dg

from eco_eval.defs.naming import job_name
from eco_eval.defs.resources import RESOURCES
from eco_eval.spec.ecosystem import Ecosystem


def with_its_job(ecosystem: Ecosystem, asset: dg.AssetsDefinition, job: str, description: str) -> dg.Definitions:
    """An asset, and the job that materializes it alone in one process."""
    name = job_name(ecosystem.name, job)
    defined = dg.define_asset_job(name, [asset], description=description, executor_def=dg.in_process_executor)
    return dg.Definitions(assets=[asset], jobs=[defined])


def resolve_job(topic: dg.Definitions, ecosystem: Ecosystem, job: str, **resources: object) -> dg.JobDefinition:
    """One topic's job, ready to run outside a code location. `resources` take the place of the usual ones."""
    definitions = dg.Definitions.merge(topic, dg.Definitions(resources=RESOURCES | resources))
    return definitions.resolve_job_def(job_name(ecosystem.name, job))
