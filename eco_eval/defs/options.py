"""Each job's options, as typed run config. They are resources, so that all of a job's steps see the same values."""

from typing import ClassVar, Self

import dagster as dg
from pydantic import Field


class JobOptions(dg.ConfigurableResource):
    """A run tag can set an option too, which is the only way for a backfill to do so."""

    TAG_PREFIX: ClassVar[str] = "eco_eval/"

    def create_resource(self, context: dg.InitResourceContext) -> Self:
        tags = context.run.tags if context.run else {}
        values = {name: tags.get(self.TAG_PREFIX + name, getattr(self, name)) for name in type(self).model_fields}
        return type(self)(**values)


class EvalOptions(JobOptions):
    """The options of `eco-eval run`."""

    replicates: int | None = Field(default=None, description="How often each case is run.")
    max_cases: int | None = Field(default=None, description="Run only this many cases, as a preview.")
    rescore: bool = Field(default=False, description="Score the stored outputs again, and do not call the target.")
    baseline: str | None = Field(default=None, description="The id of a baseline that `--baseline` has stored.")
    unattended: bool = Field(default=False, description="Stop at the ceilings in evaluation.sensor.")


class PromoteOptions(JobOptions):
    """The options of `eco-eval promote`."""

    to: str = Field(default="prod", description="The furthest stage to promote to: staging or prod.")
    override: str | None = Field(default=None, description="The reason for skipping the comparison with the champion.")
    champion: int | None = Field(default=None, description="Promote only if this version is the champion; 0 for none.")


class OptimizeOptions(JobOptions):
    """The options of `eco-eval optimize`. Each replaces that key of the `optimize` block."""

    TAG_PREFIX: ClassVar[str] = "eco_eval/optimize."

    prompt: str | None = None
    metric: str | None = None
    rounds: int | None = None
    proposals: int | None = None
    max_calls: int | None = None
    max_cost: float | None = None
