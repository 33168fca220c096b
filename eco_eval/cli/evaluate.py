"""The `check`, `schema`, `smoke`, `run`, `gate`, `baseline`, `compare` and `report` commands."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import BaselineName, Folder, Json, RunName, Where, as_json, finish, write


def check(folder: Folder, json: Json = False) -> None:
    """Check the config and the cases for mistakes, without calling your system."""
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
    """Run the smoke cases offline. Exits with 1 if any fails."""
    from eco_eval.reports.scorecard import smoke_blocks

    result = api.smoke(folder)
    finish(result, smoke_blocks(result), json, 0 if result.passed else 1)


def run(
    folder: Folder,
    replicates: Annotated[
        int | None, typer.Option(help="How many times to run each case. Fewer than configured is only a preview.")
    ] = None,
    max_cases: Annotated[int | None, typer.Option(help="Run only this many cases, as a preview.")] = None,
    rescore: Annotated[
        bool, typer.Option("--rescore", help="Score the stored outputs again, without calling your system.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate the calls and the cost.")] = False,
    baseline: BaselineName = None,
    json: Json = False,
) -> None:
    """Evaluate the current candidate and print its scorecard. Exits with 0 if it may ship."""
    from eco_eval.reports.scorecard import decision_blocks, estimate_blocks

    if dry_run:
        estimate = api.estimate(folder, replicates=replicates, max_cases=max_cases, rescore=rescore, baseline=baseline)
        finish(estimate, estimate_blocks(estimate), json)
    result = api.run(folder, replicates=replicates, max_cases=max_cases, rescore=rescore, baseline=baseline)
    finish(result, decision_blocks(result), json, 3 if result.gate.decision == "unmeasured" else result.gate.exit_code)


def gate(folder: Folder, baseline: BaselineName = None, json: Json = False) -> None:
    """Say whether the current candidate may ship, from its stored evaluation. Exits with 0 if it may."""
    from eco_eval.reports.scorecard import RunVerdict, verdict_blocks

    result = api.gate(folder, baseline=baseline)
    finish(result, verdict_blocks(RunVerdict(result)), json, result.gate.exit_code)


def baseline(
    folder: Folder,
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write it.", show_default=False)],
    json: Json = False,
) -> None:
    """Save the current evaluation as one file, to compare with later through --baseline."""
    written = api.baseline(folder, out)
    size = f"{written.cases:,} cases × {written.replicates}"
    finish(written, [f"Wrote {written.out}: {written.candidate}, with its cases and outputs ({size})."], json)


def compare(
    folder: Folder,
    baseline: Annotated[
        str, typer.Argument(metavar="A", help="A candidate, hash, label, model version, champion or current.")
    ],
    challengers: Annotated[list[str], typer.Argument(metavar="B...", help="One or more to compare with A.")],
    json: Json = False,
) -> None:
    """Compare runs with the first, case by case. Exits with 1 if any is worse, or 3 if it cannot be compared."""
    from eco_eval.reports.scorecard import comparison_blocks

    found = [api.compare(folder, baseline, challenger) for challenger in challengers]
    view = [part for each in found for part in ("", *comparison_blocks(each))][1:]
    result = {"comparisons": found} if found[1:] else found[0]
    is_unknown = any(not each.metrics or (each.obstacle and not each.same_system) for each in found)
    finish(result, view, json, 1 if any(each.regressions for each in found) else 3 if is_unknown else 0)


def report(
    folder: Folder,
    format: Annotated[
        str | None, typer.Option(help="html, markdown, junit or csv. By default it follows the suffix of --out.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Where to write it. By default, standard output.")
    ] = None,
    baseline: BaselineName = None,
    run: RunName = None,
    where: Where = None,
    json: Json = False,
) -> None:
    """Write the verdict and its evidence as HTML, Markdown, JUnit XML or CSV."""
    text = api.report(folder, format=format, out=out, baseline=baseline, run=run, where=where)
    if out or json:
        finish({"out": out} if out else {"report": text}, [f"Wrote {out}"], json)
    write(text.removesuffix("\n"))
