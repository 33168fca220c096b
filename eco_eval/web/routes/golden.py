"""The golden set, its versions and the cases proposed for it: the API, and then the pages."""

from itertools import count
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode

import msgspec
from fastapi import Depends, Form, HTTPException, Request, Response, UploadFile
from pydantic import Field

from eco_eval.errors import BadInput
from eco_eval.golden.case import Case, KeptVersion, describe_version, list_versions, parts_of, read_conversation
from eco_eval.golden.write import as_row
from eco_eval.monitoring import proposals
from eco_eval.monitoring.drafts import Drafter
from eco_eval.monitoring.proposals import list_proposals
from eco_eval.monitoring.records import Accepted, Proposal
from eco_eval.plan.compile import conventional_fields
from eco_eval.reports.case_index import golden_index
from eco_eval.store.keys import Key
from eco_eval.web import rendering
from eco_eval.web.case_shape import case_shape
from eco_eval.web.failures import Problem
from eco_eval.web.golden_edits import (
    DAMAGED,
    Changes,
    GoldenVersion,
    Opened,
    case_version,
    dated_versions,
    edited,
    labelled,
    read_upload,
    require_fit,
    require_no_doubt,
    require_unchanged,
    restore,
    save_cases,
)
from eco_eval.web.paging import Page
from eco_eval.web.rendering import page_router
from eco_eval.web.routes.contract import Body, answer, api_router, reply
from eco_eval.web.routes.runs import Label, Where, Words
from eco_eval.web.workspace import Chosen, Planned, Served

router = api_router("Golden set")
SAVED: dict[int | str, Any] = {200: answer(GoldenVersion), 409: answer(Problem, "It has changed since base_version.")}

pages = page_router()
PROPOSALS_A_PAGE = 10


class CaseBody(Body):
    name: str
    inputs: dict[str, Any] = {}
    expected: dict[str, Any] = {}
    labels: dict[str, Any] = {}
    conversation: dict[str, Any] | None = None
    """Scripted `turns`, or a `goal` for a simulated user."""

    def as_case(self) -> Case:
        conversation = read_conversation(self.conversation) if self.conversation else None
        return Case(self.name, self.inputs, self.expected, self.labels, conversation)


class BulkLabels(Body):
    cases: list[str] = Field(min_length=1)
    name: str = Field(min_length=1)
    value: Any
    """Null or "" takes the label away."""


class Confirmable(Body):
    despite_doubts: bool = False
    """Save it although it looks like a slip: a new decision, a contradiction, a missing input or text for a number."""


class GoldenEdit(Confirmable):
    base_version: str | None = None
    """The version of the set that was read. If any case has changed since, nothing is saved."""
    case_versions: dict[str, str] | None = None
    """In place of `base_version`: the version of each case that this edit touches. Edits of other cases merge."""
    add: list[CaseBody] = []
    update: dict[str, CaseBody] = {}
    """By the case's present name."""
    remove: list[str] = []
    label: BulkLabels | None = None


class Restore(Body):
    version: str
    """The earlier version to bring back."""
    base_version: str
    """The current version, or `damaged` for an unreadable file. If it has changed since, nothing is restored."""


class Acceptance(Confirmable):
    answer: str | None = None
    """The right answer."""
    abstain: bool = False
    """The system should decline to answer."""
    use_output: bool = False
    """Someone has checked that the system's own answer was right."""
    question: str | None = None
    """The question, reworded."""
    expected: dict[str, Any] = {}
    """Further expected fields."""
    inputs: dict[str, Any] = {}
    """Further inputs."""
    last_turn_only: bool = False
    """Of a conversation, keep only the flagged question."""
    case: CaseBody | None = None
    """The whole case to write, in place of all the other keys."""


class GoldenPage(msgspec.Struct):
    """Cases of the golden set, in the file's order."""

    version: str
    versions: list[str]
    """Every version that is kept."""
    total: int
    cases: list[Case]
    case_versions: dict[str, str]


def _proposed(workspace: Served, ecosystem: Chosen, proposal: str) -> str:
    if all(each.id != proposal for each in proposals.list_proposals(workspace.store, ecosystem.name, None)):
        raise HTTPException(404, f"No proposed case has the id {proposal!r}.")
    return proposal


Proposed = Annotated[str, Depends(_proposed)]


@router.get("/{id}/golden", responses={200: answer(GoldenPage)})
def read_cases(
    workspace: Served,
    plan: Planned,
    golden: Opened,
    label: Label = None,
    q: Words = None,
    where: Where = None,
    page: int | None = None,
) -> Response:
    """The golden cases: all that match, or with `page`, 50 of them."""
    cases, versions = golden_index(golden).select(label, q, where), list_versions(workspace.store, plan.name)
    shown = list(cases if page is None else Page.of(cases, page).items)
    return reply(GoldenPage(golden.version, versions, len(cases), shown, {c.name: case_version(c) for c in shown}))


@router.get("/{id}/golden/versions", responses={200: answer(list[KeptVersion])})
def read_versions(workspace: Served, ecosystem: Chosen) -> Response:
    """Every version of the golden set: the current one, and then the others from the newest."""
    return reply(dated_versions(workspace.store, ecosystem.name, workspace.cases(ecosystem)))


@router.post("/{id}/golden/restore", responses=SAVED)
def restore_version(workspace: Served, ecosystem: Chosen, asked: Restore) -> Response:
    """Write an earlier version's cases to the golden set's file. The current version is kept."""
    return reply(restore(workspace, ecosystem, asked.version, asked.base_version))


@router.patch("/{id}/golden", responses=SAVED)
def edit_cases(workspace: Served, plan: Planned, edit: GoldenEdit) -> Response:
    """Add, update, remove and label cases, all or nothing, in the golden set's own file."""
    touched = {*edit.update, *edit.remove, *(edit.label.cases if edit.label else ())}
    if edit.base_version is None and (edit.case_versions is None or touched - edit.case_versions.keys()):
        raise BadInput("base_version: is needed, unless case_versions has every case that the edit touches.")
    add, update = [case.as_case() for case in edit.add], {name: case.as_case() for name, case in edit.update.items()}

    def change(cases: list[Case]) -> list[Case]:
        require_unchanged(cases, edit.case_versions or {})
        cases = edited(cases, add, update, edit.remove)
        return labelled(cases, edit.label.cases, edit.label.name, edit.label.value) if edit.label else cases

    doubted_by = None if edit.despite_doubts else plan
    return reply(save_cases(workspace.store, plan.ecosystem, edit.base_version, change, doubted_by=doubted_by))


@router.post("/{id}/golden/upload", responses=SAVED)
def upload_cases(
    workspace: Served,
    plan: Planned,
    file: UploadFile,
    mode: Annotated[Literal["add", "replace"], Form()] = "add",
    base_version: Annotated[str | None, Form(description="Needed to replace.")] = None,
    despite_doubts: Annotated[bool, Form(description="As for an edit.")] = False,
) -> Response:
    """Add a file's cases, or replace all by them. JSONL, JSON, YAML, CSV, TSV or xlsx, up to 64 MiB."""
    if mode == "replace" and base_version is None:
        raise BadInput("base_version: is needed to replace the cases, so that someone else's edit is not overwritten.")
    name, adding = PurePosixPath(file.filename or "").name, mode == "add"
    uploaded = read_upload(plan, name, file.file.read(), adding=adding, despite_doubts=despite_doubts)
    return reply(
        save_cases(workspace.store, plan.ecosystem, base_version, lambda old: (old if adding else []) + uploaded)
    )


@router.get("/{id}/golden/proposed", responses={200: answer(list[Proposal])})
def read_proposed_cases(workspace: Served, ecosystem: Chosen) -> Response:
    """The questions that production flagged, the commonest first."""
    return reply(proposals.list_proposals(workspace.store, ecosystem.name))


@router.post("/{id}/golden/proposed/{proposal}/accept", responses={200: answer(Accepted)})
def accept_proposed_case(workspace: Served, plan: Planned, proposal: Proposed, truth: Acceptance) -> Response:
    """Add a proposed case to the golden set. It needs `answer`, `abstain`, `use_output`, `expected` or `case`."""
    given = dict(truth) | {"case": truth.case.as_case() if truth.case else None}
    del given["despite_doubts"]
    draft = proposals.draft(workspace.store, plan.ecosystem, proposal, **given)
    if not any(part.expected for part in parts_of(draft.case)):
        raise BadInput("Not accepted: say what a right output holds, under Expected.")
    others = [case for case in plan.golden.cases if case.name != draft.case.name]
    require_fit(plan.ecosystem, [*others, draft.case], [draft.case])
    if not truth.despite_doubts:
        require_no_doubt(plan, [draft.case], others)
    return reply(proposals.accept(workspace.store, plan.ecosystem, proposal, **given))


@router.post("/{id}/golden/proposed/{proposal}/dismiss", responses={200: answer(Proposal)})
def dismiss_proposed_case(workspace: Served, ecosystem: Chosen, proposal: Proposed) -> Response:
    """Dismiss a proposed case, so that it is not proposed again."""
    return reply(proposals.dismiss(workspace.store, ecosystem.name, proposal))


@pages.get("/golden")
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


@pages.get("/golden/versions")
def versions(request: Request, workspace: Served, ecosystem: Chosen, page: int = 1) -> Response:
    """It opens when no other page does, so that whoever broke the golden set can put it back."""
    golden, fault = workspace.cases(ecosystem), workspace.fault(ecosystem)
    kept = dated_versions(workspace.store, ecosystem.name, golden)
    history = [(each, occasion) for each in kept for occasion in each.occasions]
    first_earlier = 1 if golden else 0
    history[first_earlier:] = sorted(history[first_earlier:], key=lambda row: str(row[1].at or ""), reverse=True)
    current = golden.version if golden else DAMAGED
    return rendering.page(request, "golden_versions.html", listed=Page.of(history, page), current=current, fault=fault)


@pages.get("/golden/damaged/{name}")
def damaged_file(workspace: Served, ecosystem: Chosen, name: str) -> Response:
    content = workspace.store.read(Key.DAMAGED_GOLDEN_FILE(ecosystem.name, name))
    return Response(content, 200, {"Content-Disposition": "attachment"}, "application/octet-stream")


@pages.get("/golden/case")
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


@pages.get("/golden/proposed")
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
