"""The resources that assets use. Their keys start with `eco_`, so that they do not clash with a project's own."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import dagster as dg
from pydantic import Field

from eco_eval.defs.data import stored_data
from eco_eval.defs.instance import attendance
from eco_eval.files.location import is_s3
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import Store, open_store
from eco_eval.store.project import Project
from eco_eval.store.s3 import S3Store
from eco_eval.store.s3_bucket import READ_SECONDS, RETRIES


class StoreResource(dg.ConfigurableResource):
    """The store: a folder, or an S3 prefix reached through dagster-aws."""

    url: str | None = None
    """By default ECO_EVAL_STORE, or the home folder's store."""
    s3: dg.ResourceDependency[Any] = None  # type: ignore[assignment]
    """Your project's `S3Resource`. By default, one with boto3's own credentials and endpoint."""

    def open(self, project: Project) -> Store:
        url = self.url or project.store_url
        return S3Store(url, self.s3.get_client if self.s3 else _default_s3_client) if is_s3(url) else open_store(url)


def _default_s3_client() -> Any:
    from dagster_aws.s3 import S3Resource

    client = S3Resource(max_attempts=RETRIES).get_client()
    # The resource has no setting for timeouts, but botocore takes this one from each request's context.
    client.meta.events.register("before-call.s3", lambda context, **_: context.update(read_timeout=READ_SECONDS))
    return client


class TrackingResource(dg.ConfigurableResource):
    """Starts dagster-mlflow's resource when there is a promotion to log. Its fields are that resource's settings.

    Bound to the job instead, that resource would open an MLflow run for every refusal, and slow every evaluation.
    """

    extra_tags: dict[str, str] = {}
    env_to_tag: list[str] = []

    @contextmanager
    def start_run(self, context: dg.AssetExecutionContext, experiment: str) -> Iterator[Any]:
        settings = {"experiment_name": experiment, "extra_tags": self.extra_tags, "env_to_tag": self.env_to_tag}
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            from dagster_mlflow import mlflow_tracking

            wanted = {"mlflow": mlflow_tracking.configured(settings)}
            with dg.build_resources(wanted, context.instance, None, context.run, context.log) as resources:
                mlflow, status = resources.mlflow, "FAILED"
                try:
                    yield mlflow
                    status = "FINISHED"
                finally:
                    # Left open, the next job in this process would log into this run.
                    mlflow.end_run(status)


class Plans:
    """Compiles an ecosystem once for all the steps of a run, so that an edit made meanwhile cannot split them."""

    def __init__(self, *compiled: Plan) -> None:
        self._plans = {plan.ecosystem.folder: plan for plan in compiled}
        self.running = ExitStack()
        """Keeps each system's processes from one step to the next."""

    def of(self, folder: Path) -> Plan:
        if folder not in self._plans:
            self.running.enter_context((ecosystem := load_ecosystem(folder)).code)
            self._plans[folder] = compile_plan(ecosystem)
        return self._plans[folder]


@dg.resource(description="Each ecosystem, compiled once for the run.")
def plans() -> Iterator[Plans]:
    with (compiled := Plans()).running:
        yield compiled


class JobOptions(dg.ConfigurableResource):
    """A job's options, as typed run config. They are a resource, so that all of its steps see the same values.

    A run tag can set an option too, which is the only way for a backfill to do so.
    """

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


RESOURCES = {
    "eco_store": StoreResource(),
    "eco_tracking": TrackingResource(),
    "eco_data": stored_data,
    "eco_plans": plans,
    "eco_attendance": attendance,
    "eco_eval_options": EvalOptions(),
    "eco_promote_options": PromoteOptions(),
    "eco_optimize_options": OptimizeOptions(),
}
