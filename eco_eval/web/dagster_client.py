"""Launches and follows the runs of the Dagster that `eco-eval up` started."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import urlsplit

import httpx2

from eco_eval.defs import naming
from eco_eval.errors import CannotMeasure
from eco_eval.spec.ecosystem import find_ecosystems
from eco_eval.store.project import Project

if TYPE_CHECKING:
    from dagster import DagsterInstance, DagsterRun
    from dagster_graphql import DagsterGraphQLClient

LOCATION = "eco_eval"
RECENT_RUNS = 50
REPOSITORIES = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name } } } }"
State = Literal["idle", "queued", "running", "finished", "failed", "canceled"]
STATES: dict[str, State] = {
    "QUEUED": "queued",
    "NOT_STARTED": "queued",
    "SUCCESS": "finished",
    "FAILURE": "failed",
    "CANCELED": "canceled",
}


class JobRun(NamedTuple):
    """One Dagster run of one of our jobs."""

    id: str
    state: State
    partition: str

    @classmethod
    def of(cls, run: "DagsterRun") -> "JobRun":
        return cls(run.run_id, STATES.get(run.status.value, "running"), run.tags.get(naming.PARTITION_TAG, ""))

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


class DagsterClient:
    """Asks Dagster's server to start and stop runs, and reads them from the instance that it shares with us."""

    def __init__(self, url: str, root: Path) -> None:
        self.url, self._root = url, root
        self._reloading = threading.Lock()
        self._loaded = self._configs()

    def catch_up(self) -> None:
        """Have Dagster load its definitions again, if an ecosystem came, went or was configured anew."""
        with self._reloading:
            if (configs := self._configs()) != self._loaded:
                with self._server() as server:
                    if failure := server.reload_repository_location(LOCATION).message:
                        raise CannotMeasure(f"Dagster cannot load the ecosystems: {failure}")
                self._loaded = configs

    def revive(self) -> str | None:
        """Start the process that holds the definitions again, if it has died. Says why, if it stays dead."""
        with self._reloading, suppress(CannotMeasure, httpx2.HTTPError), self._server() as server:
            loaded = httpx2.post(f"{self.url}/graphql", json={"query": REPOSITORIES}, timeout=60, trust_env=False)
            if not loaded.raise_for_status().json()["data"]["repositoriesOrError"].get("nodes"):
                return server.reload_repository_location(LOCATION).message
        return None

    def launch(self, ecosystem: str, job: str, partition: str | None, options: Mapping[str, object]) -> JobRun:
        """`partition` is a candidate's key or a day, as the job needs. Options that are None are left out."""
        self.catch_up()
        if partition and job in ("eval", "promote"):
            self._instance.add_dynamic_partitions(naming.candidates_name(ecosystem), [partition])
        name, config = naming.job_name(ecosystem, job), naming.run_config(job, options)
        tags = {naming.PARTITION_TAG: partition} if partition else {}
        with self._server() as server:
            return self.run(server.submit_job_execution(name, LOCATION, "__repository__", config, tags))

    def cancel(self, run_id: str) -> None:
        """Interrupt the run. The server cannot reach one that is still starting, which stops once it is marked."""
        with suppress(CannotMeasure), self._server() as server:
            server.terminate_run(run_id)
        if (run := self._instance.get_run_by_id(run_id)) and not run.is_finished:
            self._instance.report_run_canceled(run)

    def recent_runs(self, ecosystem: str, job: str) -> list[JobRun]:
        """Newest first, whoever launched them."""
        from dagster import RunsFilter

        from eco_eval.defs.instance import fail_killed_runs

        fail_killed_runs(self._instance, Project.of(self._root).dagster_home)
        records = self._instance.get_run_records(RunsFilter(job_name=naming.job_name(ecosystem, job)), RECENT_RUNS)
        return [JobRun.of(record.dagster_run) for record in records]

    def run(self, run_id: str) -> JobRun:
        if not (run := self._instance.get_run_by_id(run_id)):
            raise CannotMeasure(f"Run {run_id} was deleted from Dagster. Launch it again.")
        return JobRun.of(run)

    def failure(self, run_id: str) -> str | None:
        """Why a run failed. None when it only refused the candidate: that is an answer, and no fault."""
        from eco_eval.defs.failures import fault_of

        return str(fault) if (fault := fault_of(self._instance, run_id)) else None

    @cached_property
    def _instance(self) -> "DagsterInstance":
        from eco_eval.defs.instance import open_instance

        return open_instance(Project.of(self._root).dagster_home)

    @contextmanager
    def _server(self) -> Iterator["DagsterGraphQLClient"]:
        """A client for one request, since threads cannot share one."""
        from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError
        from gql.transport.requests import RequestsHTTPTransport

        host = str(urlsplit(self.url).hostname)
        transport = RequestsHTTPTransport(f"{self.url}/graphql", timeout=180, proxies={"no_proxy": host})
        try:
            yield DagsterGraphQLClient(host, transport=transport)
        except DagsterGraphQLClientError as error:
            if cause := error.__cause__:
                raise CannotMeasure(f"Dagster at {self.url} does not answer. `eco-eval up` starts it.") from cause
            raise CannotMeasure(f"Dagster refused: {error.args[-1]}.") from error

    def _configs(self) -> dict[Path, object]:
        return {
            folder: getattr(found, "config", None) or str(found)
            for folder, found in find_ecosystems(self._root).items()
        }
