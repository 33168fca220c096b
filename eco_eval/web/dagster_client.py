"""Launches and follows runs through Dagster's GraphQL API, without importing Dagster."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import httpx2

from eco_eval.defs import naming
from eco_eval.errors import CannotMeasure
from eco_eval.spec.ecosystem import find_ecosystems

LOCATION = "eco_eval"
REPOSITORY = {"repositoryLocationName": LOCATION, "repositoryName": "__repository__"}
PARTITION_TAG = "dagster/partition"
RECENT_RUNS = 50
State = Literal["idle", "queued", "running", "finished", "failed", "canceled"]
STATES: dict[str, State] = {
    "QUEUED": "queued",
    "NOT_STARTED": "queued",
    "SUCCESS": "finished",
    "FAILURE": "failed",
    "CANCELED": "canceled",
}

_PROBLEM = "__typename ... on Error { message }"
_RUN = "runId status tags { key value }"
_ERROR = "error { className message causes { message } }"


class JobRun(NamedTuple):
    id: str
    state: State
    tags: dict[str, str]

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


class DagsterClient:
    """Any failure of Dagster is a `CannotMeasure`."""

    def __init__(self, url: str, root: Path) -> None:
        self.url, self._root = url, root
        self._http = httpx2.Client(base_url=url, timeout=180, trust_env=False)
        self._reloading = threading.Lock()
        self._loaded = self._configs()

    def catch_up(self) -> None:
        """Have Dagster load its definitions again, if an ecosystem came, went or was configured anew."""
        with self._reloading:
            if (configs := self._configs()) != self._loaded:
                self._ask(
                    "mutation($name: String!) { reloadRepositoryLocation(repositoryLocationName: $name) "
                    f"{{ {_PROBLEM} }} }}",
                    {"name": LOCATION},
                    "WorkspaceLocationEntry",
                )
                self._loaded = configs

    def launch(self, ecosystem: str, job: str, candidate: str, tags: Mapping[str, object]) -> JobRun:
        """Tags whose value is None are left out."""
        self.catch_up()
        self._ask(
            "mutation($repository: RepositorySelector!, $name: String!, $key: String!) { addDynamicPartition("
            f"repositorySelector: $repository, partitionsDefName: $name, partitionKey: $key) {{ {_PROBLEM} }} }}",
            {"repository": REPOSITORY, "name": naming.candidates_name(ecosystem), "key": candidate},
            "AddDynamicPartitionSuccess",
            "DuplicateDynamicPartitionError",
        )
        pairs = {**tags, PARTITION_TAG: candidate}.items()
        parameters = {
            "selector": REPOSITORY | {"jobName": naming.job_name(ecosystem, job)},
            "executionMetadata": {
                "tags": [{"key": key, "value": str(value)} for key, value in pairs if value is not None]
            },
        }
        launched = self._ask(
            "mutation($parameters: ExecutionParams!) { launchRun(executionParams: $parameters) "
            f"{{ {_PROBLEM} ... on LaunchRunSuccess {{ run {{ {_RUN} }} }} }} }}",
            {"parameters": parameters},
            "LaunchRunSuccess",
        )
        return _job_run(launched["run"])

    def recent_runs(self, ecosystem: str, job: str) -> list[JobRun]:
        """Newest first, whoever launched them."""
        return self._runs({"pipelineName": naming.job_name(ecosystem, job)})

    def run(self, run_id: str) -> JobRun:
        return self._runs({"runIds": [run_id]})[0]

    def cancel(self, run_id: str) -> None:
        """Interrupt it. One whose process is gone is marked as canceled all the same."""
        self._ask(
            "mutation($id: String!) { terminateRun(runId: $id, terminatePolicy: MARK_AS_CANCELED_IMMEDIATELY) "
            f"{{ {_PROBLEM} }} }}",
            {"id": run_id},
            "TerminateRunSuccess",
            "TerminateRunFailure",
        )

    def failure(self, run_id: str) -> str | None:
        """Why a run failed. None when only its blocking check did: that is an answer, and no fault."""
        events = self._ask(
            f"query($id: ID!) {{ logsForRun(runId: $id) {{ {_PROBLEM} ... on EventConnection {{ events {{ "
            f"... on ExecutionStepFailureEvent {{ {_ERROR} }} ... on RunFailureEvent {{ message }} }} }} }} }}",
            {"id": run_id},
            "EventConnection",
        )["events"]
        if not (errors := [event["error"] for event in events if event.get("error")]):
            return next((event["message"] for event in events if event.get("message")), "The run failed.")
        if any(error["className"] == "DagsterExecutionInterruptedError" for error in errors):
            return "it was interrupted. Launching it again resumes it."
        faults = (error for error in errors if error["className"] != "DagsterAssetCheckFailedError")
        messages = ((error["causes"] or [error])[0]["message"] for error in faults)
        return next((message.partition(": ")[2].strip() or message for message in messages), None)

    def _runs(self, wanted: dict[str, Any]) -> list[JobRun]:
        found = self._ask(
            f"query($filter: RunsFilter) {{ runsOrError(filter: $filter, limit: {RECENT_RUNS}) "
            f"{{ {_PROBLEM} ... on Runs {{ results {{ {_RUN} }} }} }} }}",
            {"filter": wanted},
            "Runs",
        )
        return [_job_run(run) for run in found["results"]]

    def _ask(self, query: str, variables: dict[str, Any], *expected: str) -> Any:
        try:
            reply = self._http.post("/graphql", json={"query": query, "variables": variables}).raise_for_status().json()
        except (httpx2.HTTPError, ValueError) as error:
            raise CannotMeasure(f"Dagster at {self.url} does not answer ({error}). `eco-eval up` starts it.") from error
        if errors := reply.get("errors"):
            raise CannotMeasure(f"Dagster failed: {errors[0]['message']}")
        (result,) = reply["data"].values()
        if result["__typename"] not in expected:
            raise CannotMeasure(f"Dagster refused: {result.get('message') or result['__typename']}")
        return result

    def _configs(self) -> dict[Path, object]:
        return {
            folder: getattr(found, "config", None) or str(found)
            for folder, found in find_ecosystems(self._root).items()
        }


def _job_run(run: dict[str, Any]) -> JobRun:
    return JobRun(run["runId"], STATES.get(run["status"], "running"), {tag["key"]: tag["value"] for tag in run["tags"]})
