"""Try other serving configs than the one that is written."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.experiments.records import Sweep
from eco_eval.spec.ecosystem import Ecosystem, EcosystemLike, load_ecosystem
from eco_eval.spec.overrides import overridden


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
