"""check, schema, smoke, run, gate and compare."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, as_json, finish, write


def check(folder: Folder, json: Json = False) -> None:
    """Validate the config and the golden set, calling nothing."""
    found = api.check(folder)
    summary = "it has no evaluation block"
    if found.candidate:
        cases = f"{found.cases:,} cases and {found.smoke_cases} for the smoke gate"
        summary = f"candidate {found.candidate}; {cases}; metrics {', '.join(found.metrics)}"
    finish(found, [f"{found.ecosystem} is valid: {summary}."], json)


def schema() -> None:
    """Print the JSON Schema of ecosystem.yaml, for editors."""
    write(as_json(api.schema()))


def smoke(folder: Folder, json: Json = False) -> None:
    """Run the offline smoke gate."""
    from eco_eval.reports.scorecard import smoke_view

    result = api.smoke(folder)
    finish(result, smoke_view(result), json, 0 if result.passed else 1)


def run(
    folder: Folder,
    replicates: Annotated[int | None, typer.Option(help="Fewer than configured makes a preview.")] = None,
    max_cases: Annotated[int | None, typer.Option(help="Preview on this many cases.")] = None,
    rescore: Annotated[bool, typer.Option("--rescore", help="Score the stored outputs; call no target.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate calls and cost; call nothing.")] = False,
    json: Json = False,
) -> None:
    """Evaluate, print the scorecard, and exit as the gate says."""
    from eco_eval.reports.scorecard import assessment_view

    if dry_run:
        from eco_eval.reports.estimate import estimate_view

        estimate = api.estimate(folder, replicates=replicates, max_cases=max_cases, rescore=rescore)
        finish(estimate, estimate_view(estimate), json)
    result = api.run(folder, replicates=replicates, max_cases=max_cases, rescore=rescore)
    finish(result, assessment_view(result), json, 3 if result.gate.decision == "unmeasured" else result.gate.exit_code)


def gate(folder: Folder, json: Json = False) -> None:
    """May the current candidate deploy? Calls no model."""
    from eco_eval.reports.scorecard import verdict_view

    result = api.gate(folder)
    finish(result, verdict_view(result), json, result.gate.exit_code)


def compare(
    folder: Folder,
    baseline: Annotated[
        str, typer.Argument(metavar="A", help="A candidate, hash, version label, champion or current.")
    ],
    challenger: Annotated[str, typer.Argument(metavar="B", help="The one to hold against A.")],
    json: Json = False,
) -> None:
    """Compare two evaluated candidates, case by case; exit 1 if B regressed."""
    from eco_eval.reports.scorecard import comparison_view

    result = api.compare(folder, baseline, challenger)
    finish(result, comparison_view(result), json, 1 if result.regressions else 0)
