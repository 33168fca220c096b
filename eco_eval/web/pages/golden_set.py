"""The golden set: its cases, the editor, earlier versions and the proposed cases."""

from itertools import count
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Request, Response

from eco_eval.errors import BadInput
from eco_eval.golden.case import KeptVersion, Return, describe_version
from eco_eval.golden.edit_document import as_row
from eco_eval.monitoring.drafts import Drafter
from eco_eval.monitoring.proposals import list_proposals
from eco_eval.plan.compile import conventional_fields
from eco_eval.reports.case_index import golden_index
from eco_eval.store.keys import Key
from eco_eval.web import rendering
from eco_eval.web.case_shape import case_shape
from eco_eval.web.golden_edits import Changes, case_version
from eco_eval.web.golden_versions import DAMAGED, Opened, dated_versions
from eco_eval.web.paging import Page
from eco_eval.web.workspace import Chosen, Planned, Served

router = APIRouter(prefix="/ecosystems/{id}/golden")
PROPOSALS_A_PAGE = 10


@router.get("")
def golden_set(
    request: Request,
    workspace: Served,
    plan: Planned,
    golden: Opened,
    label: str | None = None,
    q: str | None = None,
    where: str | None = None,
    page: int = 1,
) -> Response:
    index, earlier = golden_index(golden), golden.version != plan.golden.version
    return rendering.page(
        request,
        "golden.html",
        plan=plan,
        golden=golden,
        kept=describe_version(workspace.store, plan.name, golden.version),
        restoring=Changes.between(plan.golden.cases, golden.cases) if earlier else None,
        labels=index.labels,
        unlabelled={name: sum(case.labels.get(name) is None for case in golden.cases) for name in plan.settings.slices},
        listed=Page.of(index.select(label, q, where), page),
        fields=conventional_fields(plan.scorers),
        case_version=case_version,
        proposed=len(list_proposals(workspace.store, plan.name)),
    )


@router.get("/versions")
def versions(request: Request, workspace: Served, ecosystem: Chosen, page: int = 1) -> Response:
    """It opens when no other page does, so that whoever broke the golden set can put it back."""
    golden, fault = workspace.cases(ecosystem), None
    try:
        workspace.plan(ecosystem)
    except BadInput as error:
        fault = error
    kept = dated_versions(workspace.store, ecosystem.name, golden)
    # A version has a row for each time that it came about.
    history: list[tuple[KeptVersion, KeptVersion | Return]] = [
        (each, occasion) for each in kept for occasion in [*reversed(each.returns), each]
    ]
    first_earlier = 1 if golden else 0
    history[first_earlier:] = sorted(history[first_earlier:], key=lambda row: str(row[1].at or ""), reverse=True)
    current = golden.version if golden else DAMAGED
    return rendering.page(request, "golden_versions.html", listed=Page.of(history, page), current=current, fault=fault)


@router.get("/damaged/{name}")
def damaged_file(workspace: Served, ecosystem: Chosen, name: str) -> Response:
    content = workspace.store.read(Key.DAMAGED_GOLDEN_FILE(ecosystem.name, name))
    return Response(content, 200, {"Content-Disposition": "attachment"}, "application/octet-stream")


@router.get("/case")
def case_editor(
    request: Request, plan: Planned, golden: Opened, name: str = "", copy: str = "", back: str = ""
) -> Response:
    """A case that is gone still gets the editor, which may hold someone's unsaved typing."""
    by_name = {case.name: case for case in golden.cases}
    case, original = by_name.get(name), by_name.get(copy)
    copy_name = next(each for n in count(2) if (each := f"{copy} ({n})") not in by_name)
    return rendering.page(
        request,
        "golden_case.html",
        404 if name and not case else 200,
        plan=plan,
        name=name,
        case=as_row(case) if case else None,
        copy=copy,
        copied=as_row(original) | {"name": copy_name} if original else None,
        version=case_version(case) if case else None,
        earlier=golden.version != plan.golden.version,
        shape=case_shape(plan),
        back=_list_to_return_to(back),
    )


@router.get("/proposed")
def proposed_cases(request: Request, workspace: Served, plan: Planned, page: int = 1) -> Response:
    """Each proposal is shown as the whole case that accepting it would write."""
    listed, drafter = (
        Page.of(list_proposals(workspace.store, plan.name), page, PROPOSALS_A_PAGE),
        Drafter(plan.ecosystem),
    )
    return rendering.page(
        request,
        "proposed.html",
        listed=listed,
        drafts={each.id: as_row(drafter.draft(each).case) for each in listed.items},
        own={each.id: drafter.draft(each, use_output=True).case.expected for each in listed.items},
        shape=case_shape(plan),
    )


def _list_to_return_to(back: str) -> str:
    """The list that the editor was opened from, with its page and filters. It cannot lead anywhere else."""
    section, _, query = back.partition("?")
    return f"/{'cases' if section == 'cases' else 'golden'}?{urlencode(parse_qsl(query))}".removesuffix("?")
