"""The `try`, `runs`, `cases` and `show` commands."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, RunName, Where, finish, pairs
from eco_eval.reports.blocks import Block, Line, formatted

if TYPE_CHECKING:
    from eco_eval.api.trying import Tried
    from eco_eval.reports.run_view import RunView

Limit = Annotated[int, typer.Option(min=1, help="How many to show.")]
CASES_IN_FULL, METRICS_OF_A_RUN = 3, 3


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
    finish(tried, _tried_blocks(tried, limit), json, 3 if tried.unmeasured else 0)


def _tried_blocks(tried: "Tried", limit: int) -> Iterator[Block]:
    from eco_eval.reports.cases import case_blocks, list_blocks

    if not (views := tried.views):
        yield "No case fits, so nothing was called."
        return
    if len(views) <= CASES_IN_FULL:
        yield from (block for view in views for block in (*case_blocks(view), ""))
    else:
        yield from (*list_blocks(sorted(views, key=lambda view: -view.miss_rate)[:limit], len(views)), "")
    passed = sum(not view.miss_rate for view in views)
    scores = ", ".join(f"{name} {score:.3f}" for name, score in tried.scores.items() if score is not None)
    yield Line(f"{passed} of {len(views)} cases pass (each run {tried.replicates}×): {scores}", "title")
    yield from (Line(f"Not measured: {fault}.", "bad") for fault in tried.unmeasured)
    yield Line("Nothing was stored. Only `eco-eval run` counts for the gate.", "soft")


def runs(folder: Folder, limit: Limit = 20, json: Json = False) -> None:
    """List the stored runs with their verdicts, newest first."""
    found = api.runs(folder, limit=limit)
    metrics = list(dict.fromkeys(name for run in found for name in run.scores))[:METRICS_OF_A_RUN]
    rows = [
        {
            "evaluation": run.evaluation,
            "label": run.candidate.rpartition("-")[0],
            "verdict": run.verdict,
            **{name: formatted(run.scores.get(name)) for name in metrics},
            "size": f"{run.cases:,} × {run.replicates}",
            "UTC": f"{run.started:%Y-%m-%d %H:%M}",
            "commit": (run.commit or "")[:7] + (run.commit or "")[40:],
            "is": ", ".join(run.roles if run.state == "full" else [run.state]),
        }
        for run in found
    ]
    finish({"runs": found}, [rows or "There are no runs yet. Use `eco-eval run`."], json)


def cases(
    folder: Folder,
    failed: Annotated[bool, typer.Option("--failed", help="Only the cases that failed.")] = False,
    where: Where = None,
    run: RunName = None,
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """List a stored evaluation's cases with their scores: the newly broken first, and then the most often missed."""
    from eco_eval.api.browsing import case_list, view_of
    from eco_eval.reports.case_filter import CaseFilter
    from eco_eval.reports.cases import list_blocks

    shown = view_of(folder, run)
    found = CaseFilter(where=where, show="failed" if failed else "all").select(shown)
    title = Line(f"{len(found):,} of {shown.card.cases:,} cases", "title")
    listed = list_blocks(list(shown.cases(found[:limit])), len(found))
    finish(case_list(shown, found) if json else None, [title, *listed, *_origin(shown)], json)


def show(
    folder: Folder,
    case: Annotated[str, typer.Argument(metavar="CASE", help="The case's name.", show_default=False)],
    run: RunName = None,
    json: Json = False,
) -> None:
    """Show one stored case, with every output and score."""
    from eco_eval.api.browsing import case_named, shown_case, view_of
    from eco_eval.reports.cases import case_blocks

    found = case_named(shown := view_of(folder, run), case)
    finish(shown_case(shown, found), [*case_blocks(found, shown.baseline_role), *_origin(shown)], json)


def _origin(shown: "RunView") -> Iterator[Block]:
    yield Line(f"\nFrom evaluation {shown.evaluation}. {shown.verdict.headline({})}", shown.verdict.tone)
    if not shown.is_of_current_system:
        yield "The system or its config has changed since this evaluation."
    elif shown.remark:
        yield shown.remark
