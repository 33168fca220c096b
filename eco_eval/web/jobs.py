"""Launches and follows an ecosystem's Dagster jobs, for the API."""

import threading
import time

import msgspec

from eco_eval.defs.naming import BACKLOG, BY_A_PERSON, error_of
from eco_eval.errors import CannotMeasure
from eco_eval.messages import IN_THE_TERMINAL, Steps
from eco_eval.plan.plan import Plan
from eco_eval.progress import Task
from eco_eval.promotion.policy import Promotion
from eco_eval.reports.run_view import newest_evaluation
from eco_eval.results.archive import Archive
from eco_eval.secrets import redact
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store.keys import Key
from eco_eval.web.dagster_client import JobRun, State
from eco_eval.web.workspace import Workspace

PROMOTION_SECONDS = 600
MOST_DAYS_AT_ONCE = 30
"""A sensor works off the rest of a longer backlog."""
_LAUNCHING = threading.Lock()


class JobStatus(msgspec.Struct):
    """The state of a job's current run, or else of its last one."""

    state: State
    """`finished` says that it ran to its end, whatever it found."""
    run_id: str | None = None
    run_url: str | None = None
    progress: Task | None = None
    error: str | None = None


class RunStatus(JobStatus, kw_only=True):
    """The state of the current candidate's evaluation run. Whether it may ship is for the gate to say."""

    candidate: str
    scorecard_present: bool
    evaluation: str | None
    """The id of the candidate's newest evaluation."""


def launch_job(workspace: Workspace, ecosystem: Ecosystem, job: str) -> JobStatus:
    """Launch the job, unless it is already under way. The drift job gets a run for each due day, yesterday first."""
    with _LAUNCHING:
        under_way = {run.partition for run in workspace.dagster.recent_runs(ecosystem.name, job) if run.is_active}
        *earlier, last = _partitions(workspace, ecosystem, job)
        for partition, tags in {last: BY_A_PERSON, **dict.fromkeys(earlier, BACKLOG)}.items():
            if partition not in under_way:
                workspace.dagster.launch(ecosystem.name, job, partition, {}, tags)
    return job_status(workspace, ecosystem.name, job)


def job_status(workspace: Workspace, ecosystem: str, job: str, steps: Steps = IN_THE_TERMINAL) -> JobStatus:
    runs = workspace.dagster.recent_runs(ecosystem, job)
    return _job_status(workspace, ecosystem, max(runs, key=lambda run: run.is_active, default=None), steps)


def launch_evaluation(workspace: Workspace, plan: Plan, replicates: int | None, max_cases: int | None) -> RunStatus:
    """Launch an evaluation. If a run of this candidate is already queued or running, return that run's status."""
    with _LAUNCHING:
        run = _current_run(workspace, plan)
        if not (run and run.is_active):
            options = {"replicates": replicates, "max_cases": max_cases}
            run = workspace.dagster.launch(plan.name, "eval", plan.candidate.key, options)
    return _status(workspace, plan, run)


def cancel_evaluation(workspace: Workspace, plan: Plan) -> RunStatus:
    if (run := _current_run(workspace, plan)) and run.is_active:
        workspace.dagster.cancel(run.id)
    return evaluation_status(workspace, plan)


def evaluation_status(workspace: Workspace, plan: Plan, steps: Steps = IN_THE_TERMINAL) -> RunStatus:
    return _status(workspace, plan, _current_run(workspace, plan), steps)


def run_promotion(workspace: Workspace, plan: Plan, to: str, override: str | None, champion: int | None) -> Promotion:
    """Launch the job, and wait for its outcome."""
    dagster, deadline = workspace.dagster, time.monotonic() + PROMOTION_SECONDS
    run = dagster.launch(
        plan.name, "promote", plan.candidate.key, {"to": to, "override": override, "champion": champion}
    )
    while (run := dagster.run(run.id)).is_active:
        if time.monotonic() > deadline:
            raise CannotMeasure(f"The promotion is still {run.state}. Follow it at {dagster.url}/runs/{run.id}")
        time.sleep(0.5)
    if outcome := workspace.store.find(Key.JOB_OUTCOME(plan.name, run.id), Promotion):
        return outcome
    raise CannotMeasure(f"The promotion did not finish: {error_of(workspace.store, plan.name, run.id)}")


def _current_run(workspace: Workspace, plan: Plan) -> JobRun | None:
    runs = workspace.dagster.recent_runs(plan.name, "eval")
    own = [run for run in runs if run.partition.endswith(f"-{plan.candidate.hash}")]
    return max(own, key=lambda run: run.is_active, default=None)


def _partitions(workspace: Workspace, ecosystem: Ecosystem, job: str) -> list[str]:
    if job != "drift":
        return [""]
    from eco_eval.monitoring.drift.check import due_days

    return [day.isoformat() for day in due_days(ecosystem, workspace.store)[-MOST_DAYS_AT_ONCE:]]


def _status(workspace: Workspace, plan: Plan, run: JobRun | None, steps: Steps = IN_THE_TERMINAL) -> RunStatus:
    evaluation = newest_evaluation(Archive(workspace.store, plan.name), plan)
    of_job = msgspec.structs.asdict(_job_status(workspace, plan.name, run, steps))
    return RunStatus(**of_job, candidate=plan.candidate.key, scorecard_present=bool(evaluation), evaluation=evaluation)


def _job_status(workspace: Workspace, ecosystem: str, run: JobRun | None, steps: Steps) -> JobStatus:
    if run is None:
        return JobStatus("idle")
    status = JobStatus(run.state, run.id, f"{workspace.dagster.url}/runs/{run.id}")
    if run.state == "running":
        status.progress = workspace.store.find(Key.JOB_PROGRESS(ecosystem, run.id), Task)
    elif run.state == "failed":
        error = error_of(workspace.store, ecosystem, run.id)
        status.state, status.error = ("failed", redact(error.worded(steps))) if error else ("finished", None)
    return status
