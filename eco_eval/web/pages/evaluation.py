"""The scorecard and the case browser."""

from itertools import pairwise

from fastapi import APIRouter, HTTPException, Request, Response

from eco_eval.plan.compile import conventional_fields
from eco_eval.reports.case_view import view_case
from eco_eval.reports.dossier import newest_evaluation
from eco_eval.web import rendering
from eco_eval.web.case_filter import FilterInQuery, Shown, ShownInQuery
from eco_eval.web.case_index import Page, evaluated_index
from eco_eval.web.workspace import Chosen, Planned, Served

router = APIRouter(prefix="/ecosystems/{id}")


@router.get("")
def scorecard(request: Request, workspace: Served, ecosystem: Chosen, shown: ShownInQuery) -> Response:
    if ecosystem.config.evaluation is None:
        return rendering.page(request, "opted_out.html", decision=workspace.assess(ecosystem))
    dossier = workspace.dossier(workspace.plan(ecosystem), shown.evaluation, shown.against)
    newest = newest_evaluation(dossier.archive, dossier.plan)
    return rendering.page(request, "scorecard.html", dossier=dossier, newest=newest, kept=_kept(shown))


@router.get("/cases")
def cases(request: Request, workspace: Served, plan: Planned, wanted: FilterInQuery) -> Response:
    dossier = workspace.dossier(plan, wanted.evaluation, wanted.against)
    groups, case = wanted.groups(dossier), request.query_params.get("case")
    listed = Page.of(groups.get(wanted.show, []), wanted.page)
    name = case or next((each.name for each in listed.items), None)
    view = view_case(dossier, name) if name else None
    if case and not view:
        raise HTTPException(404, f"This evaluation has no case {case!r}.")
    return rendering.page(
        request,
        "cases.html",
        dossier=dossier,
        wanted=wanted,
        kept=_kept(wanted),
        counts={group: len(members) for group, members in groups.items()},
        labels=evaluated_index(dossier).labels,
        fields=conventional_fields(plan.scorers),
        listed=listed,
        view=view,
    )


@router.get("/runs")
def runs(request: Request, workspace: Served, plan: Planned, page: int = 1) -> Response:
    dossier = workspace.dossier(plan)
    before = dict(pairwise(dossier.evaluations))
    return rendering.page(
        request, "runs.html", dossier=dossier, listed=Page.of(dossier.evaluations, page), before=before
    )


def _kept(shown: Shown) -> dict[str, str]:
    """The part of the query that links to the same evaluation's other pages carry along."""
    return {key: value for key, value in (("evaluation", shown.evaluation), ("against", shown.against)) if value}
