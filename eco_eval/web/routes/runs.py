"""Evaluations: launching them, following them, and reading their scorecards and cases, by API or as pages."""

from itertools import pairwise
from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import Field

from eco_eval.errors import BadInput
from eco_eval.gate.decision import Gate
from eco_eval.plan.compile import conventional_fields
from eco_eval.reports.case_filter import CaseFilter, Shown
from eco_eval.reports.run_view import newest_evaluation
from eco_eval.results.results import CaseResult
from eco_eval.results.scorecard import Scorecard
from eco_eval.spec.config import MAX_REPLICATES
from eco_eval.web import jobs, rendering
from eco_eval.web.failures import steps_for
from eco_eval.web.paging import Page
from eco_eval.web.routes.contract import WHOLE, Body, answer, api_router, reply
from eco_eval.web.workspace import Chosen, Planned, Served

router = api_router("Runs")
pages = APIRouter(prefix="/ecosystems/{id}")
FilterInQuery = Annotated[CaseFilter, Query()]
Where = Annotated[str | None, Query(description="A filter, such as `language = de and inputs.amount > 100`.")]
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
    headline: str
    """The evaluation's own verdict."""


class ListedRun(Scorecard, kw_only=True):
    """A scorecard without its lists of cases, with the verdict that its run got."""

    verdict: str
    headline: str
    gate: Gate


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
def read_status(request: Request, workspace: Served, plan: Planned) -> Response:
    """The state and progress of the current candidate's run, and whether it has a scorecard."""
    return reply(jobs.evaluation_status(workspace, plan, steps_for(request)))


@router.post("/{id}/runs/_eval/cancel", responses={200: answer(jobs.RunStatus)})
def cancel_evaluation(workspace: Served, plan: Planned) -> Response:
    """Stop the run. The next launch resumes it."""
    return reply(jobs.cancel_evaluation(workspace, plan))


@router.get("/{id}/runs/_eval/cases", responses={200: answer(ResultsPage)})
def read_results(workspace: Served, plan: Planned, wanted: FilterInQuery) -> Response:
    """An evaluation's cases with their outputs and scores. By default the current candidate's, newly broken first."""
    run = workspace.gated_view(plan, wanted.evaluation, wanted.against)
    if not run.scorecard:
        raise HTTPException(404, f"There is no evaluation of {plan.candidate.key}. Launch one.")
    found = Page.of(wanted.select(run), wanted.page)
    read, headline = run.results.of(found.items), run.verdict.headline()
    return reply(ResultsPage(run.card.evaluation, found.total, found.number, found.pages, read, headline))


@router.get("/{id}/runs", responses={200: answer(list[ListedRun])})
def list_evaluations(workspace: Served, plan: Planned, page: int = 1) -> Response:
    """The scorecards of 50 evaluations, newest first, each with its own verdict and without its lists of cases."""
    run, listed = workspace.view(plan), []
    for evaluation in Page.of(run.evaluations, page).items:
        verdict = run.verdict_on(evaluation)
        card = msgspec.structs.asdict(verdict.decision.scorecard or run.summary(evaluation))
        card |= {"miss_rate": {}, "flaky": [], "case_causes": {}}
        listed.append(ListedRun(**card, verdict=verdict.label, headline=verdict.headline(), gate=verdict.decision.gate))
    return reply(listed)


@pages.get("")
def scorecard_page(
    request: Request, workspace: Served, ecosystem: Chosen, shown: Annotated[Shown, Query()]
) -> Response:
    if ecosystem.config.evaluation is None:
        return rendering.page(request, "opted_out.html", decision=workspace.assess(ecosystem))
    run = workspace.view(workspace.plan(ecosystem), shown.evaluation, shown.against)
    newest = newest_evaluation(run.archive, run.plan)
    return rendering.page(request, "scorecard.html", run=run, newest=newest, kept=_kept(shown))


@pages.get("/cases")
def cases_page(request: Request, workspace: Served, plan: Planned, wanted: FilterInQuery) -> Response:
    run, name, fault = workspace.view(plan, wanted.evaluation, wanted.against), request.query_params.get("case"), None
    try:
        groups = wanted.groups(run)
    except BadInput as error:  # it is shown beside the filter, so that a slip can be mended
        groups, fault = {"all": []}, error
    listed = Page.of(groups.get(wanted.show, []), wanted.page)
    shown = name or next((each.name for each in listed.items), None)
    view = run.case(shown) if shown and run.scorecard else None
    if name and not view:
        raise HTTPException(404, f"This evaluation has no case {name!r}.")
    return rendering.page(
        request,
        "cases.html",
        422 if fault else 200,
        run=run,
        wanted=wanted,
        fault=fault,
        kept=_kept(wanted),
        counts={group: len(members) for group, members in groups.items()},
        fields=conventional_fields(plan.scorers),
        listed=listed,
        view=view,
    )


@pages.get("/runs")
def runs_page(request: Request, workspace: Served, plan: Planned, page: int = 1) -> Response:
    run = workspace.view(plan)
    listed, before = Page.of(run.archive.run_ids(), page), dict(pairwise(run.evaluations))
    verdicts = {evaluation: run.verdict_on(evaluation) for evaluation in listed.items}
    return rendering.page(request, "runs.html", run=run, listed=listed, verdicts=verdicts, before=before)


def _kept(shown: Shown) -> dict[str, str]:
    """The part of the query that links to the same evaluation's other pages carry along."""
    return {key: value for key, value in (("evaluation", shown.evaluation), ("against", shown.against)) if value}
