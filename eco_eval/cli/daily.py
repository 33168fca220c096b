"""The `try`, `runs`, `cases` and `show` commands."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, finish, pairs

Limit = Annotated[int, typer.Option(min=1, help="How many to show.")]
RunName = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Which run: its id, a candidate, a model version, champion or current."),
]
CASES_IN_FULL = 3
NOT_CURRENT = "The system or its config has changed since this evaluation."


def try_(
    folder: Folder,
    case: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this case. Repeat the option for more.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only the cases that failed in the last run.")] = False,
    label: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Only the cases with this label.")] = None,
    replicates: Annotated[int | None, typer.Option(help="How many times to run each case.")] = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """Run some cases and print their outputs and scores. Nothing is stored, so the gate is not affected."""
    tried = api.try_cases(folder, cases=case or (), failed=failed, labels=pairs(label), replicates=replicates)
    if json:
        finish(tried, [], json, 3 if tried.unmeasured else 0)
    from eco_eval.reports.browsing import case_view, lines_view, score_text
    from eco_eval.reports.terminal import plain

    if not tried.cases:
        finish(tried, ["No case fits, so nothing was called."], json)
    if len(tried.cases) <= CASES_IN_FULL:
        view = [part for result in tried.results for part in (*case_view(result), "")]
    else:
        view = [*lines_view(sorted(tried.cases, key=lambda line: -line.miss_rate), limit), ""]
    passed = sum(not line.miss_rate for line in tried.cases)
    scores = ", ".join(f"{name} {score_text(score)}" for name, score in tried.scores.items() if score is not None)
    view.append(plain(f"{passed} of {len(tried.cases)} cases pass (each run {tried.replicates}×): {scores}", "bold"))
    view += [plain(f"Not measured: {fault}.", "red") for fault in tried.unmeasured]
    view.append(plain("Nothing was stored. Only `eco-eval run` counts for the gate.", "dim"))
    finish(tried, view, json, 3 if tried.unmeasured else 0)


def runs(folder: Folder, limit: Limit = 20, json: Json = False) -> None:
    """List the stored runs, newest first."""
    from eco_eval.reports.browsing import METRICS_SHOWN, score_text
    from eco_eval.reports.terminal import table

    found = api.runs(folder, limit=limit)
    metrics = list(dict.fromkeys(name for run in found for name in run.scores))[:METRICS_SHOWN]
    rows = [
        {
            "evaluation": run.evaluation,
            "label": run.candidate.rpartition("-")[0],
            "UTC": f"{run.started:%Y-%m-%d %H:%M}",
        }
        | {"commit": (run.commit or "")[:7] + (run.commit or "")[40:], "size": f"{run.cases:,} × {run.replicates}"}
        | {name: score_text(run.scores.get(name)) for name in metrics}
        | {"is": ", ".join(run.roles if run.state == "full" else [run.state])}
        for run in found
    ]
    finish({"runs": found}, [table(rows) if rows else "There are no runs yet. Use `eco-eval run`."], json)


def cases(
    folder: Folder,
    failed: Annotated[bool, typer.Option("--failed", help="Only the cases that failed.")] = False,
    where: Annotated[
        str | None, typer.Option(metavar="EXPR", help="A filter, such as 'accuracy < 1 and language = de'.")
    ] = None,
    run: RunName = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List a stored evaluation's cases with their scores, the most often missed first."""
    from eco_eval.reports.browsing import lines_view
    from eco_eval.reports.terminal import plain

    found = api.cases(folder, failed=failed, where=where, run=run)
    view = [plain(f"{len(found.cases):,} of {found.total:,} cases, in evaluation {found.evaluation}", "bold")]
    finish(found, [*view, *lines_view(found.cases, limit), *([] if found.is_current else [NOT_CURRENT])], json)


def show(
    folder: Folder,
    case: Annotated[str, typer.Argument(metavar="CASE", help="The case's name.", show_default=False)],
    run: RunName = None,
    json: Json = False,
) -> None:
    """Show one stored case, with every output and score."""
    from eco_eval.reports.browsing import case_view

    found = api.show(folder, case, run=run)
    origin = f"\nFrom evaluation {found.evaluation}. {'' if found.is_current else NOT_CURRENT}"
    finish(found, [*case_view(found), origin], json)
