"""Tries other serving configs than the one that is written: by hand, in a sweep, as router modes, or as prompts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from eco_eval.errors import BadInput
from eco_eval.experiments.compile import compile_goal, compile_modes
from eco_eval.experiments.records import PromptProposal, RoutingReport, Sweep
from eco_eval.plan.compile import compile_plan
from eco_eval.reports.plots import confusion_svg
from eco_eval.spec.ecosystem import Ecosystem, EcosystemLike, load_ecosystem, overridden
from eco_eval.store import open_store


def with_serving(folder: EcosystemLike, overrides: Mapping[str, Any]) -> Ecosystem:
    """The ecosystem with keys of `serving` changed, as `--set` does. Pass it to other functions as the folder."""
    return overridden(load_ecosystem(folder), overrides)


def sweep(folder: EcosystemLike, *, out: str | Path | None = None) -> Sweep:
    """Compare the `variants`, and recommend the cheapest that no other beats. `out` is a file for the HTML report."""
    from eco_eval.experiments.compile import compile_variants
    from eco_eval.plan.compile import compile_plan

    if out and not str(out).lower().endswith((".html", ".htm")):
        raise BadInput(f"{out}: a sweep's report is a page. End the name in .html.")
    plan = compile_plan(load_ecosystem(folder))
    compile_variants(plan)  # a fault should not wait for Dagster to start
    plan.check_target()
    plan.check_judge()
    from eco_eval.defs.launch import execute
    from eco_eval.files.location import write_location
    from eco_eval.reports.html import sweep_report

    outcome, store = execute(plan.ecosystem, "sweep", plan=plan), plan.store
    found = store.load(store.load(outcome, str), Sweep)
    if out:
        write_location(str(out), sweep_report(found).encode())
    return found


def routing(folder: EcosystemLike, *, out: str | Path | None = None) -> RoutingReport:
    """Score the router in each mode, and recommend one.

    It writes routing_eval.json and a confusion matrix for each mode into `out`, by default the ecosystem's folder.
    """
    ecosystem = load_ecosystem(folder)
    compile_modes(ecosystem)  # a fault should not wait for Dagster to start
    from eco_eval.defs.launch import execute

    report = ecosystem.project.store.load(execute(ecosystem, "routing"), RoutingReport)
    files = open_store(str(out or ecosystem.folder))
    files.write("routing_eval.json", msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    for name, mode in report.modes.items():
        files.write(f"routing_confusion_{quote(name, safe='')}.svg", confusion_svg(mode.confusion).encode())
    return report


def optimize(
    folder: EcosystemLike,
    *,
    prompt: str | None = None,
    metric: str | None = None,
    rounds: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> PromptProposal:
    """Search for a better prompt, without changing the one that is served.

    The options replace those of the `optimize` block. When the budget is spent, it raises `CannotMeasure`.
    """
    overrides = {"prompt": prompt, "metric": metric, "rounds": rounds, "max_calls": max_calls, "max_cost": max_cost}
    plan = compile_plan(load_ecosystem(folder))
    compile_goal(plan, overrides)  # a fault should not wait for Dagster to start
    plan.check_target()
    from eco_eval.defs.launch import execute

    outcome = execute(plan.ecosystem, "optimize", overrides, plan)
    return plan.store.load(outcome, PromptProposal)
