"""The golden-set builder."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from eco_eval.golden.case import Case, GoldenSet, list_versions, load_version
from eco_eval.golden.columns import SECTIONS
from eco_eval.monitoring.proposals import list_proposals
from eco_eval.plan.compile import conventional_fields
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.run.records import Run
from eco_eval.web import rendering
from eco_eval.web.case_index import Page, golden_index
from eco_eval.web.workspace import Planned, Served, Workspace

router = APIRouter(prefix="/ecosystems/{id}/golden")
SAMPLED_CASES = 500
OFFERED_FIELDS = 12


@router.get("")
def golden_set(
    request: Request,
    workspace: Served,
    plan: Planned,
    version: str | None = None,
    label: str | None = None,
    q: str | None = None,
    page: int = 1,
) -> Response:
    versions = _versions(workspace, plan)
    golden = _version(workspace, plan, version)
    index = golden_index(golden)
    return rendering.page(
        request,
        "golden.html",
        plan=plan,
        golden=golden,
        versions=versions,
        labels=index.labels,
        unlabelled={name: sum(case.labels.get(name) is None for case in golden.cases) for name in plan.settings.slices},
        listed=Page.of(index.select(label, q), page),
        fields=conventional_fields(plan.scorers),
        proposed=len(list_proposals(workspace.store, plan.name)),
    )


@router.get("/case")
def case_editor(request: Request, workspace: Served, plan: Planned, name: str | None = None) -> Response:
    case = next((case for case in plan.golden.cases if case.name == name), None)
    if name and not case:
        raise HTTPException(404, f"The golden set has no case {name!r}.")
    usual = {section: _usual_fields(plan.golden.cases, section) for section in SECTIONS}
    usual["labels"] |= dict.fromkeys(plan.settings.slices, "")
    labels = golden_index(plan.golden).labels
    return rendering.page(request, "golden_case.html", plan=plan, case=case, usual=usual, labels=labels)


@router.get("/proposed")
def proposed_cases(request: Request, workspace: Served, plan: Planned, page: int = 1) -> Response:
    fields, usual = conventional_fields(plan.scorers), _usual_fields(plan.golden.cases, "expected")
    return rendering.page(
        request,
        "proposed.html",
        plan=plan,
        listed=Page.of(list_proposals(workspace.store, plan.name), page),
        further={
            name: value
            for name, value in usual.items()
            if name not in (fields.reference_path, fields.should_abstain_path)
        },
    )


def _version(workspace: Workspace, plan: Plan, version: str | None) -> GoldenSet:
    if not version or version == plan.golden.version:
        return plan.golden
    if version not in list_versions(workspace.store, plan.name):
        raise HTTPException(404, f"No version {version!r} of this golden set is kept.")
    return load_version(workspace.store, plan.name, version)


def _versions(workspace: Workspace, plan: Plan) -> dict[str, Run | None]:
    """The current one first, then those last run, each with its last run."""
    archive = Archive(workspace.store, plan.name)
    versions: dict[str, Run | None] = {plan.golden.version: None}
    for run in map(archive.run, archive.run_ids()[:50]):
        versions[run.candidate.golden] = versions.get(run.candidate.golden) or run
    return versions | {kept: None for kept in list_versions(workspace.store, plan.name) if kept not in versions}


def _usual_fields(cases: Sequence[Case], section: str) -> dict[str, Any]:
    """The fields that cases tend to have, each with an example."""
    sample = [getattr(case, section) for case in cases[:: len(cases) // SAMPLED_CASES + 1]]
    examples = {name: value for values in reversed(sample) for name, value in values.items() if value is not None}
    counts = Counter(name for values in sample for name in values if name in examples)
    return {name: examples[name] for name, _ in counts.most_common(OFFERED_FIELDS)}
