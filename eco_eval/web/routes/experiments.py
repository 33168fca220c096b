"""Sweeps, router modes and prompt searches. Each page says when its advice is out of date."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from eco_eval.errors import BadInput
from eco_eval.experiments.compile import compile_goal, compile_modes, compile_variants
from eco_eval.experiments.records import latest_report, latest_sweep, list_proposals
from eco_eval.experiments.variants import changes_since
from eco_eval.files.lookup import as_text, lookup
from eco_eval.golden.case import GoldenSet
from eco_eval.web.rendering import page
from eco_eval.web.workspace import Chosen, Planned, Served

pages = APIRouter(prefix="/ecosystems/{id}")
SEARCHES_SHOWN = 20


@pages.get("/sweeps")
def sweeps(request: Request, workspace: Served, plan: Planned) -> Response:
    sweep, has_variants = latest_sweep(workspace.store, plan.name), bool(plan.ecosystem.config.variants)
    unchecked = replace(plan, golden=GoldenSet([]))  # checking every case against every variant is the job's task
    servings = [variant.serving for variant in compile_variants(unchecked)] if has_variants else []
    changes = changes_since(plan, workspace.store, "sweeps", servings) if sweep else []
    if sweep:
        values = ", ".join(f"`{key}: {as_text(value)}`" for key, value in (sweep.recommended or {}).items())
        sweep.adopt = (
            [f"To adopt it, write {values} under `serving` in ecosystem.yaml, and run an evaluation."] if values else []
        )
    return page(request, "sweeps.html", plan=plan, variants=len(servings), outdated=changes, sweep=sweep)


@pages.get("/routing")
def routing(request: Request, workspace: Served, ecosystem: Chosen) -> Response:
    report, changes = latest_report(workspace.store, ecosystem.name), ["the routing block was removed"]
    if report and ecosystem.config.routing:
        plan, modes = compile_modes(ecosystem, load_code=False)
        changes = changes_since(plan, workspace.store, "routing", list(modes.values()))
    return page(request, "routing.html", ecosystem=ecosystem, report=report, outdated=changes)


@pages.get("/prompts")
def prompts(request: Request, workspace: Served, plan: Planned) -> Response:
    proposals, obstacle = list_proposals(workspace.store, plan.name)[:SEARCHES_SHOWN], []
    try:
        compile_goal(plan, {})
    except BadInput as error:
        obstacle = [fault.problem for fault in error.messages]
    return page(
        request,
        "prompts.html",
        proposals=proposals,
        served={each.id: lookup(plan.ecosystem.serving, each.key) for each in proposals},
        changes={each.id: changes_since(plan, workspace.store, f"tuning/{each.id}") for each in proposals},
        obstacle=obstacle,
    )
