"""Launches and follows the runs of the Dagster that `eco-eval up` started."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import httpx2

from eco_eval.defs import naming
from eco_eval.errors import CannotMeasure
from eco_eval.messages import Message
from eco_eval.spec.ecosystem import find_ecosystems
from eco_eval.store.project import Project

if TYPE_CHECKING:
    from dagster import DagsterInstance, DagsterRun

LOCATION = "eco_eval"
RECENT_RUNS = 50
REPOSITORIES = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name } } } }"
RELOAD = """mutation ($name: String!) { reloadRepositoryLocation(repositoryLocationName: $name) {
    ... on Error { message }
    ... on WorkspaceLocationEntry { locationOrLoadError { ... on Error { message } } }
} }"""
LAUNCH = """mutation ($run: ExecutionParams!) { launchRun(executionParams: $run) {
    __typename
    ... on LaunchRunSuccess { run { runId } }
    ... on Error { message }
    ... on RunConfigValidationInvalid { errors { message } }
} }"""
CANCEL = """mutation ($id: String!) {
    terminateRun(runId: $id, terminatePolicy: MARK_AS_CANCELED_IMMEDIATELY) { __typename }
}"""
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
                if failure := self._reload():
                    raise CannotMeasure(f"Dagster cannot load the ecosystems: {failure}")
                self._loaded = configs

    def revive(self) -> str | None:
        """Start the process that holds the definitions again, if it has died. Says why, if it stays dead."""
        with self._reloading, suppress(CannotMeasure):
            if not self._ask(REPOSITORIES).get("nodes"):
                return self._reload()
        return None

    def launch(
        self,
        ecosystem: str,
        job: str,
        partition: str | None,
        options: Mapping[str, object],
        tags: Mapping[str, str] = naming.BY_A_PERSON,
    ) -> JobRun:
        """`partition` is a candidate's key or a day, as the job needs. Options that are None are left out."""
        self.catch_up()
        if partition and job in ("eval", "promote"):
            self._instance.add_dynamic_partitions(naming.candidates_name(ecosystem), [partition])
        tags = {**tags, naming.PARTITION_TAG: partition} if partition else tags
        place = {"repositoryLocationName": LOCATION, "repositoryName": "__repository__"}
        run = {
            "selector": place | {"jobName": naming.job_name(ecosystem, job)},
            "runConfigData": naming.run_config(job, options),
            "executionMetadata": {"tags": [{"key": key, "value": value} for key, value in tags.items()]},
        }
        if "run" not in (answer := self._ask(LAUNCH, run=run)):
            why = "; ".join(each.get("message", answer["__typename"]) for each in answer.get("errors", [answer]))
            raise CannotMeasure(f"Dagster refused: {why.strip().rstrip('.')}.")
        return self.run(answer["run"]["runId"])

    def cancel(self, run_id: str) -> None:
        """Interrupt the run. The server cannot reach one that is still starting, which stops once it is marked."""
        self._ask(CANCEL, id=run_id)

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

    @cached_property
    def _instance(self) -> "DagsterInstance":
        from eco_eval.defs.instance import open_instance

        return open_instance(Project.of(self._root).dagster_home)

    def _reload(self) -> str | None:
        """Gives the reason, if the definitions cannot be loaded."""
        answer = self._ask(RELOAD, name=LOCATION)
        return (answer.get("locationOrLoadError") or answer).get("message")

    def _ask(self, query: str, **variables: object) -> dict[str, Any]:
        """The answer of Dagster's GraphQL API to a query of one field."""
        request = {"query": query, "variables": variables}
        try:
            response = httpx2.post(f"{self.url}/graphql", json=request, timeout=180, trust_env=False)
            (answer,) = response.raise_for_status().json()["data"].values()
        except httpx2.HTTPError as error:
            raise CannotMeasure(Message("", f"Dagster at {self.url} does not answer.", "start")) from error
        return answer

    def _configs(self) -> dict[Path, object]:
        return {
            folder: getattr(found, "config", None) or str(found)
            for folder, found in find_ecosystems(self._root).items()
        }
