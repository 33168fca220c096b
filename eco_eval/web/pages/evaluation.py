"""The scorecard, the case browser and the settings."""

from fastapi import APIRouter, HTTPException, Request, Response

from eco_eval.errors import RegistryError
from eco_eval.files.yaml_file import dump_yaml
from eco_eval.gate.decision import Finding, decide
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import RESOURCE_METRICS, Plan
from eco_eval.reports.case_view import view_case
from eco_eval.reports.dossier import Dossier, newest_evaluation, open_dossier
from eco_eval.results.archive import Archive
from eco_eval.web import rendering
from eco_eval.web.case_index import Page, Show, evaluated_index, grouped_cases
from eco_eval.web.evaluation_block import read_block
from eco_eval.web.workspace import Chosen, Planned, Served, Workspace

router = APIRouter(prefix="/ecosystems/{id}")


@router.get("")
def scorecard(request: Request, workspace: Served, ecosystem: Chosen, evaluation: str | None = None) -> Response:
    if ecosystem.config.evaluation is None:
        return rendering.page(request, "opted_out.html", assessment=workspace.assess(ecosystem))
    plan = workspace.plan(ecosystem)
    # Read before the verdict, so that the page reloads itself for an evaluation that ends in between.
    newest = newest_evaluation(Archive(workspace.store, plan.name), plan)
    dossier = dossier_to_show(workspace, plan, evaluation)
    return rendering.page(request, "scorecard.html", dossier=dossier, newest=newest)


@router.get("/cases")
def cases(
    request: Request,
    workspace: Served,
    plan: Planned,
    evaluation: str | None = None,
    show: Show = "all",
    label: str | None = None,
    q: str | None = None,
    page: int = 1,
    case: str | None = None,
) -> Response:
    dossier = dossier_to_show(workspace, plan, evaluation)
    groups = grouped_cases(dossier, label, q)
    listed = Page.of(groups.get(show, []), page)
    name = case or next((each.name for each in listed.items), None)
    view = view_case(dossier, name) if name else None
    if case and not view:
        raise HTTPException(404, f"This evaluation has no case {case!r}.")
    return rendering.page(
        request,
        "cases.html",
        dossier=dossier,
        show=show,
        counts={group: len(members) for group, members in groups.items()},
        labels=evaluated_index(dossier).labels,
        fields=conventional_fields(plan.scorers),
        listed=listed,
        view=view,
    )


@router.get("/settings")
def settings(request: Request, plan: Planned) -> Response:
    block = read_block(plan.ecosystem)
    typed = block.evaluation or {}
    return rendering.page(
        request,
        "settings.html",
        plan=plan,
        block=block,
        kept={key: value for key, value in typed.items() if key != "thresholds"},
        replicates=typed.get("replicates", plan.settings.most_replicates),
        written=dump_yaml({"evaluation": typed}),
        ceilings=RESOURCE_METRICS,
    )


def dossier_to_show(workspace: Workspace, plan: Plan, evaluation: str | None = None) -> Dossier:
    """Under a verdict that is never better than the gate's, the most useful evaluation there is."""
    try:
        assessment = workspace.gate(plan)
    except RegistryError as error:
        assessment = decide("block", [Finding("unmeasured", str(error))])
    dossier = open_dossier(plan, workspace.store, assessment, evaluation or None)
    if dossier.scorecard is None and dossier.trend:
        return open_dossier(plan, workspace.store, assessment, dossier.trend[-1].evaluation)
    return dossier
