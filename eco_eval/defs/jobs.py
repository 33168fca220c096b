"""What the topics' jobs have in common."""

import warnings
from collections.abc import Callable

import dagster as dg

from eco_eval.defs.naming import job_name
from eco_eval.defs.resources import RESOURCES
from eco_eval.spec.ecosystem import Ecosystem

Topic = Callable[[Ecosystem], dg.Definitions]
"""Defines one part of an ecosystem's flow, such as its evaluation or its monitoring."""


def define(topic: Topic, ecosystem: Ecosystem) -> dg.Definitions:
    # Checks that know their partition are a preview feature of Dagster.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return topic(ecosystem)


def with_its_job(ecosystem: Ecosystem, asset: dg.AssetsDefinition, job: str, description: str) -> dg.Definitions:
    """An asset, and the job that materializes it alone in one process."""
    name = job_name(ecosystem.name, job)
    defined = dg.define_asset_job(name, [asset], description=description, executor_def=dg.in_process_executor)
    return dg.Definitions(assets=[asset], jobs=[defined])


def resolve_job(topic: Topic, ecosystem: Ecosystem, job: str, **resources: object) -> dg.JobDefinition:
    """One topic's job, ready to run outside a code location. `resources` take the place of the usual ones."""
    definitions = dg.Definitions.merge(define(topic, ecosystem), dg.Definitions(resources=RESOURCES | resources))
    return definitions.resolve_job_def(job_name(ecosystem.name, job))
