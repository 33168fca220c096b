"""drift, online, and golden proposed, accept and dismiss."""

from pathlib import Path
from typing import Annotated, Any

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, finish, pairs
from eco_eval.errors import BadInput

Day = Annotated[str | None, typer.Option(metavar="D", help="2026-11-30, today or yesterday.", show_default=False)]
Id = Annotated[str, typer.Argument(metavar="ID", help="As `golden proposed` lists it.", show_default=False)]


def drift(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="The ecosystem's folder.")] = None,
    day: Day = None,
    reference: Annotated[str | None, typer.Option(metavar="FILE", help="Normal traffic; needs no DIR.")] = None,
    current: Annotated[str | None, typer.Option(metavar="FILE", help="Traffic to hold against --reference.")] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="Where the two files keep a field.")
    ] = None,
    bins: Annotated[int | None, typer.Option(help="PSI bins for the two files.")] = None,
    reset_reference: Annotated[
        bool, typer.Option("--reset-reference", help="Read the pinned reference from the files again.")
    ] = False,
    json: Json = False,
) -> None:
    """Has traffic drifted? Checks the newest day, or one file against another."""
    from eco_eval.reports.monitoring import drift_view

    if reference and current and not (day or reset_reference):
        report = api.drift_between(reference, current, folder=folder, fields=pairs(field), bins=bins)
    elif folder and not (reference or current or field or bins is not None):
        report = api.drift(folder, day=day, reset_reference=reset_reference)
    else:
        raise BadInput(
            "Write `drift DIR [--day D] [--reset-reference]`, "
            "or `drift --reference FILE --current FILE [--field FIELD=COLUMN] [--bins N]`."
        )
    finish(report, drift_view(report), json, report.exit_code)


def online(folder: Folder, day: Day = None, json: Json = False) -> None:
    """Score the sampled and flagged traffic that is new, and propose cases."""
    from eco_eval.reports.monitoring import online_view

    report = api.online(folder, day=day)
    finish(report, online_view(report), json, report.exit_code)


def proposed(
    folder: Folder,
    everything: Annotated[bool, typer.Option("--all", help="The accepted and dismissed ones too.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many to show. --json gives them all.")] = 50,
    json: Json = False,
) -> None:
    """List the cases proposed from flagged traffic."""
    from eco_eval.reports.monitoring import proposals_view

    found = api.golden_proposed(folder, status=None if everything else "pending")
    finish({"proposed": found}, proposals_view(found, limit), json)


def accept(
    folder: Folder,
    proposal: Id,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="The right answer.")] = None,
    abstain: Annotated[bool, typer.Option("--abstain", help="The system should decline.")] = False,
    use_output: Annotated[bool, typer.Option("--use-output", help="You checked: its own answer was right.")] = False,
    expected: Annotated[str | None, typer.Option(metavar="JSON", help="Other expected fields.")] = None,
    question: Annotated[str | None, typer.Option(metavar="TEXT", help="Reword the question.")] = None,
    inputs: Annotated[str | None, typer.Option(metavar="JSON", help="Other inputs that a case needs.")] = None,
    json: Json = False,
) -> None:
    """Add a proposed case to the golden set, with its expected answer."""
    from eco_eval.reports.terminal import plain

    objects = {"expected": _object("--expected", expected), "inputs": _object("--inputs", inputs)}
    done = api.golden_accept(
        folder, proposal, answer=answer, abstain=abstain, use_output=use_output, question=question, **objects
    )
    said = f"Added {done.case} to {done.golden_set}: version {done.version}, {done.cases:,} cases."
    finish(done, [plain(said, "bold"), "The sensor evaluates the new candidate; without it, `eco-eval run DIR`."], json)


def dismiss(folder: Folder, proposal: Id, json: Json = False) -> None:
    """Take a proposed case off the list for good."""
    finish(api.golden_dismiss(folder, proposal), [f"Dismissed {proposal}."], json)


def _object(option: str, text: str | None) -> dict[str, Any]:
    from eco_eval.files.values import as_object

    try:
        return as_object(text or "{}")
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from None
