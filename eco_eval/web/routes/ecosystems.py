"""Ecosystems, their verdicts and their reports."""

from typing import Annotated, Literal

import msgspec
from fastapi import Query, Response

from eco_eval.gate.decision import Decision
from eco_eval.reports.case_filter import Shown
from eco_eval.reports.formats import FORMATS
from eco_eval.web.overview import Summary, summaries
from eco_eval.web.routes.contract import answer, api_router, reply
from eco_eval.web.workspace import Chosen, Planned, Served

router = api_router("Ecosystems")


class ReportQuery(Shown):
    format: Literal["html", "markdown", "junit", "csv"] = "html"
    where: str | None = None
    """A filter that chooses the cases to list."""


@router.get("", responses={200: answer(list[Summary])})
def list_ecosystems(workspace: Served) -> Response:
    """Every ecosystem's gate, champion and drift."""
    return reply(summaries(workspace))


@router.get("/{id}", responses={200: answer(Decision)})
def read_scorecard(
    workspace: Served,
    ecosystem: Chosen,
    artifact: Annotated[Literal["scorecard"], Query(description="What to read.")] = "scorecard",
    evaluation: Annotated[str | None, Query(description="Read this evaluation's own decision instead.")] = None,
) -> Response:
    """The current candidate's scorecard and gate. With only a preview, the scorecard is that; with nothing, null."""
    if ecosystem.config.evaluation is None:
        return reply(workspace.assess(ecosystem))
    plan = workspace.plan(ecosystem)
    run = workspace.gated_view(plan, evaluation)
    decision = run.verdict.decision if evaluation else run.today
    return reply(msgspec.structs.replace(decision, scorecard=run.scorecard))


@router.get(
    "/{id}/deploy-check",
    responses={200: answer(Decision, "It may deploy."), 409: answer(Decision, "The gate refuses.")},
)
def check_deploy(workspace: Served, ecosystem: Chosen) -> Response:
    """May the current candidate deploy? The answer of `eco-eval gate`."""
    decision = workspace.assess(ecosystem)
    return reply(decision, 200 if decision.gate.allow_deploy else 409)


@router.get(
    "/{id}/report",
    response_class=Response,
    responses={200: {"content": {format.media_type: {} for format in FORMATS.values()}}},
)
def download_report(workspace: Served, plan: Planned, asked: Annotated[ReportQuery, Query()]) -> Response:
    """The file that `eco-eval report` writes, or the same for another evaluation, under its own verdict."""
    render, media_type, suffixes = FORMATS[asked.format]
    run = workspace.gated_view(plan, asked.evaluation, asked.against)
    headers = {"Content-Disposition": f'attachment; filename="{plan.name}-{run.candidate}{suffixes[0]}"'}
    return Response(render(run, asked.where), 200, headers, media_type)
