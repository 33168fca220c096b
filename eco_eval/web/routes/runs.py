"""Evaluations: launching them, following them, and reading their cases."""

from typing import Annotated

import msgspec
from fastapi import HTTPException, Query, Response
from pydantic import Field

from eco_eval.reports.dossier import open_dossier
from eco_eval.results.results import CaseResult
from eco_eval.results.scorecard import Scorecard
from eco_eval.spec.config import MAX_REPLICATES
from eco_eval.web import jobs
from eco_eval.web.case_filter import FilterInQuery
from eco_eval.web.case_index import Page
from eco_eval.web.routes.contract import WHOLE, Body, answer, api_router, reply
from eco_eval.web.workspace import Planned, Served

router = api_router("Runs")
Label = Annotated[str | None, Query(description="NAME=VALUE.")]
Words = Annotated[str | None, Query(description="Words that the case must hold.")]


class Launch(Body):
    replicates: Annotated[int, Field(ge=1, le=MAX_REPLICATES), WHOLE] | None = None
    """Fewer than configured makes a preview."""
    max_cases: Annotated[int, Field(ge=1), WHOLE] | None = None
    """Preview on this many cases."""


class ResultsPage(msgspec.Struct):
    """Up to 50 cases, each with every replicate's output and scores."""

    evaluation: str
    total: int
    page: int
    pages: int
    results: list[CaseResult]


@router.post("/{id}/runs/_eval/launch", status_code=202, responses={202: answer(jobs.RunStatus, "A run is under way.")})
def launch_evaluation(
    workspace: Served,
    plan: Planned,
    launch: Launch | None = None,
    replicates: Annotated[int | None, Query(ge=1, le=MAX_REPLICATES, description="As in the body.")] = None,
    max_cases: Annotated[int | None, Query(ge=1, description="As in the body.")] = None,
) -> Response:
    """Evaluate the current candidate in Dagster. While a run of it is queued or running, no second one is made."""
    body = launch or Launch()
    return reply(
        jobs.launch_evaluation(workspace, plan, body.replicates or replicates, body.max_cases or max_cases), 202
    )


@router.get("/{id}/runs/_eval/status", responses={200: answer(jobs.RunStatus)})
def read_status(workspace: Served, plan: Planned) -> Response:
    """The state and progress of the current candidate's run, and whether it has a scorecard."""
    return reply(jobs.evaluation_status(workspace, plan))


@router.post("/{id}/runs/_eval/cancel", responses={200: answer(jobs.RunStatus)})
def cancel_evaluation(workspace: Served, plan: Planned) -> Response:
    """Stop the run. The next launch resumes it."""
    return reply(jobs.cancel_evaluation(workspace, plan))


@router.get("/{id}/runs/_eval/cases", responses={200: answer(ResultsPage)})
def read_results(workspace: Served, plan: Planned, wanted: FilterInQuery) -> Response:
    """An evaluation's cases with their outputs and scores. By default the current candidate's, newly broken first."""
    dossier = open_dossier(plan, workspace.store, workspace.gate(plan), wanted.evaluation, wanted.against)
    if not (results := dossier.results):
        raise HTTPException(404, f"There is no evaluation of {plan.candidate.key}. Launch one.")
    found = Page.of(wanted.groups(dossier).get(wanted.show, []), wanted.page)
    read = list(results.of(found.items))
    return reply(ResultsPage(results.scorecard.evaluation, found.total, found.number, found.pages, read))


@router.get("/{id}/runs", responses={200: answer(list[Scorecard])})
def list_evaluations(workspace: Served, plan: Planned, page: int = 1) -> Response:
    """The scorecards of 50 evaluations as they were stored, newest first, without their lists of cases."""
    dossier = workspace.dossier(plan)
    return reply([dossier.summary(each) for each in Page.of(dossier.evaluations, page).items])
