"""Drift, routing, prompt proposals and releases."""

from datetime import date

from fastapi import APIRouter, Request, Response

from eco_eval.api.registry import history
from eco_eval.errors import BadInput, EcoEvalError
from eco_eval.experiments.routing.records import latest_report
from eco_eval.experiments.tuning.records import list_proposals
from eco_eval.monitoring.history import History
from eco_eval.monitoring.proposals import list_proposals as list_proposed_cases
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import outlook
from eco_eval.reports import monitoring_plots, monitoring_tables
from eco_eval.reports.confusion import confusion_svg
from eco_eval.web.rendering import page
from eco_eval.web.workspace import MLFLOW_TURN, Chosen, Id, Served

router = APIRouter(prefix="/ecosystems/{id}")
DAYS_SHOWN = 60


@router.get("/drift")
def drift(request: Request, workspace: Served, ecosystem: Chosen, day: date | None = None) -> Response:
    days = History(workspace.store, ecosystem.name)
    reports = days.drift_reports(DAYS_SHOWN)
    return page(
        request,
        "drift.html",
        ecosystem=ecosystem,
        reports=reports,
        report=days.drift_report(day) if day else next(reversed(reports), None),
        online=days.online_trend(DAYS_SHOWN),
        proposed=len(list_proposed_cases(workspace.store, ecosystem.name)),
        plots=monitoring_plots,
        rows=monitoring_tables,
    )


@router.get("/routing")
def routing(request: Request, workspace: Served, ecosystem: Chosen) -> Response:
    report = latest_report(workspace.store, ecosystem.name)
    return page(request, "routing.html", ecosystem=ecosystem, report=report, confusion_svg=confusion_svg)


@router.get("/prompts")
def prompts(request: Request, workspace: Served, ecosystem: Chosen) -> Response:
    return page(request, "prompts.html", ecosystem=ecosystem, proposals=list_proposals(workspace.store, ecosystem.name))


@router.get("/releases")
def releases(request: Request, workspace: Served, id: Id) -> Response:
    """It opens while the config or MLflow is broken, since that is when a rollback is wanted."""
    found, ledger, moved, faults, review = workspace.find(id), read_ledger(workspace.store, id), [], [], {}
    try:
        with MLFLOW_TURN:
            moved = history(id).warnings
        if isinstance(found, BadInput):
            raise found
        if found.config.evaluation and not moved:
            dossier = workspace.dossier(workspace.plan(found))
            review = {
                "dossier": dossier,
                "outlook": outlook(dossier.plan, dossier.archive, dossier.assessment, "prod", None),
            }
    except EcoEvalError as error:
        faults = [str(error)]
    return page(request, "releases.html", ledger=ledger, moved=moved, faults=faults, review=review)
