"""Production's drift, and the jobs that only give advice and so need no options."""

from datetime import date
from typing import Literal

from fastapi import Request, Response

from eco_eval.errors import BadInput, NotStored
from eco_eval.monitoring.history import History
from eco_eval.monitoring.proposals import list_proposals as list_proposed_cases
from eco_eval.monitoring.records import ProductionState
from eco_eval.monitoring.state import acknowledge, production_state
from eco_eval.reports import monitoring, plots
from eco_eval.web import jobs
from eco_eval.web.failures import steps_for
from eco_eval.web.rendering import page, page_router
from eco_eval.web.routes.contract import answer, api_router, reply
from eco_eval.web.workspace import Chosen, Served

router = api_router("Drift and experiments")
Job = Literal["drift", "sweep", "routing", "optimize"]

pages = page_router()
DAYS_SHOWN = 60


@router.post("/{id}/jobs/{job}/launch", status_code=202, responses={202: answer(jobs.JobStatus, "It is under way.")})
def launch_job(workspace: Served, ecosystem: Chosen, job: Job) -> Response:
    """Check the days that are due, compare the variants or the router's modes, or search for a better prompt."""
    return reply(jobs.launch_job(workspace, ecosystem, job), 202)


@router.get("/{id}/jobs/{job}/status", responses={200: answer(jobs.JobStatus)})
def read_job_status(request: Request, workspace: Served, ecosystem: Chosen, job: Job) -> Response:
    """The state of the job's run that is under way, or else of its last."""
    return reply(jobs.job_status(workspace, ecosystem.name, job, steps_for(request)))


@router.get("/{id}/drift", responses={200: answer(ProductionState)})
def read_production_state(workspace: Served, ecosystem: Chosen) -> Response:
    """Whether every day up to yesterday was checked, and passed."""
    if not (state := production_state(ecosystem, workspace.store)):
        raise BadInput(ecosystem.source.fault([], "there is no `monitoring` block. Add one with `traffic: FOLDER`."))
    return reply(state)


@router.post("/{id}/drift/acknowledge", responses={200: answer(ProductionState)})
def acknowledge_earlier_days(workspace: Served, ecosystem: Chosen) -> Response:
    """Note that someone has seen the earlier days that did not pass. The latest day always counts."""
    acknowledge(ecosystem, workspace.store)
    return read_production_state(workspace, ecosystem)


@pages.get("/drift")
def drift(request: Request, workspace: Served, ecosystem: Chosen, day: date | None = None) -> Response:
    days = History(workspace.store, ecosystem.name)
    reports, state = days.drift_reports(DAYS_SHOWN), production_state(ecosystem, workspace.store)
    checked = {each.day: each for each in reports if state and each.day and each.day <= state.days[-1].day}
    chosen = day or max(checked, default=None)
    try:
        report = days.drift_report(chosen) if chosen else None
    except NotStored:
        report = None
    return page(
        request,
        "drift.html",
        ecosystem=ecosystem,
        state=state,
        chosen=chosen,
        reports=list(checked.values()),
        report=report,
        online=days.online_trend(DAYS_SHOWN),
        proposed=len(list_proposed_cases(workspace.store, ecosystem.name)),
        plots=plots,
        rows=monitoring,
    )
