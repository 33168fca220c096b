"""What is in production: its drift, and its releases."""

from datetime import date

from fastapi import APIRouter, Request, Response

from eco_eval.errors import NotStored
from eco_eval.monitoring.history import History
from eco_eval.monitoring.proposals import list_proposals as list_proposed_cases
from eco_eval.monitoring.state import production_state
from eco_eval.reports import monitoring, plots
from eco_eval.web.rendering import page
from eco_eval.web.workspace import Chosen, Served

router = APIRouter(prefix="/ecosystems/{id}")
DAYS_SHOWN = 60


@router.get("/drift")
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
