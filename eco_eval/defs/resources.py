"""What assets are handed. The keys start with `eco_`, so that they can share a code location with anything."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from eco_eval.files.location import is_s3
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import Store, open_store, store_url
from eco_eval.store.s3 import S3Store
from eco_eval.store.s3_bucket import READ_SECONDS, RETRIES


class StoreResource(dg.ConfigurableResource):
    """The store: a folder, or an S3 prefix reached through dagster-aws."""

    url: str | None = None
    """By default ECO_EVAL_STORE, or the home folder's store."""

    def open(self) -> Store:
        url = self.url or store_url()
        return S3Store(url, _connect_with_dagster_aws) if is_s3(url) else open_store(url)


def _connect_with_dagster_aws() -> Any:
    from dagster_aws.s3 import S3Resource

    client = S3Resource(max_attempts=RETRIES).get_client()
    # The resource has no setting for timeouts, but botocore takes this one from each request's context.
    client.meta.events.register("before-call.s3", lambda context, **_: context.update(read_timeout=READ_SECONDS))
    return client


class Plans:
    """Compiles an ecosystem once for all the steps of a run, so that an edit made meanwhile cannot split them."""

    def __init__(self, *compiled: Plan) -> None:
        self._plans = {plan.ecosystem.folder: plan for plan in compiled}

    def of(self, folder: Path) -> Plan:
        if folder not in self._plans:
            self._plans[folder] = compile_plan(load_ecosystem(folder))
        return self._plans[folder]


@dg.resource(description="Each ecosystem, compiled once for the run.")
def plans() -> Plans:
    return Plans()


@dg.resource(description="Starts an MLflow run through dagster-mlflow, only when there is something to log.")
def tracking(context: dg.InitResourceContext) -> Any:
    @contextmanager
    def start(experiment: str) -> Iterator[Any]:
        # dagster-mlflow warns that it is in beta, and of its own use of Dagster.
        with warnings.catch_warnings(action="ignore"):
            from dagster_mlflow import mlflow_tracking

            initialise: Any = mlflow_tracking.resource_fn
            mlflow = next(initialise(context.replace_config({"experiment_name": experiment})))
        status = "FAILED"
        try:
            yield mlflow
            status = "FINISHED"
        finally:
            # Left open, the next job in this process would log into this run.
            mlflow.end_run(status)

    return start


RESOURCES = {"eco_store": StoreResource(), "eco_plans": plans, "eco_tracking": tracking}
