"""The `drift` and `online` commands, and `golden proposed`, `accept` and `dismiss`."""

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
    reference: Annotated[
        str | None, typer.Option(metavar="FILE", help="A file of normal traffic, in place of DIR.")
    ] = None,
    current: Annotated[str | None, typer.Option(metavar="FILE", help="Traffic to compare with --reference.")] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="The column that holds a field in the two files.")
    ] = None,
    bins: Annotated[int | None, typer.Option(help="The number of PSI bins when comparing two files.")] = None,
    reset_reference: Annotated[
        bool, typer.Option("--reset-reference", help="Read the pinned reference from the files again.")
    ] = False,
    acknowledge: Annotated[
        bool, typer.Option("--acknowledge", help="Mark the earlier days that did not pass as seen.")
    ] = False,
    json: Json = False,
) -> None:
    """Has production drifted? Checks every unchecked day up to yesterday, or one file against another."""
    from eco_eval.reports.monitoring import drift_blocks

    if reference and current and not (day or reset_reference or acknowledge):
        report = api.drift_between(reference, current, folder=folder, fields=pairs(field), bins=bins)
    elif folder and not (reference or current or field or bins is not None):
        report = api.drift(folder, day=day, reset_reference=reset_reference, acknowledge=acknowledge)
    else:
        raise BadInput(
            "Write `drift DIR [--day D] [--reset-reference] [--acknowledge]`, "
            "or `drift --reference FILE --current FILE [--field FIELD=COLUMN] [--bins N]`."
        )
    finish(report, drift_blocks(report), json, report.exit_code)


def online(folder: Folder, day: Day = None, json: Json = False) -> None:
    """Are production's answers good? Scores the new sampled and flagged traffic, and proposes cases."""
    from eco_eval.reports.monitoring import online_blocks

    report = api.online(folder, day=day)
    finish(report, online_blocks(report), json, report.exit_code)


def proposed(
    folder: Folder,
    everything: Annotated[bool, typer.Option("--all", help="Also list accepted and dismissed cases.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many to show. --json gives them all.")] = 50,
    json: Json = False,
) -> None:
    """List the cases proposed from flagged traffic."""
    from eco_eval.reports.monitoring import proposals_blocks

    found = api.golden_proposed(folder, status=None if everything else "pending")
    finish({"proposed": found}, proposals_blocks(found, limit), json)


def accept(
    folder: Folder,
    proposal: Id,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="The right answer.")] = None,
    abstain: Annotated[bool, typer.Option("--abstain", help="The system should decline.")] = False,
    use_output: Annotated[
        bool, typer.Option("--use-output", help="Use the system's own answer as the right one.")
    ] = False,
    expected: Annotated[str | None, typer.Option(metavar="JSON", help="Other expected fields.")] = None,
    question: Annotated[str | None, typer.Option(metavar="TEXT", help="Reword the question.")] = None,
    inputs: Annotated[str | None, typer.Option(metavar="JSON", help="Other inputs that a case needs.")] = None,
    last_turn_only: Annotated[
        bool, typer.Option("--last-turn-only", help="Leave out the conversation before the question.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the case, and write nothing.")] = False,
    json: Json = False,
) -> None:
    """Add a proposed case to the golden set, with its expected answer."""
    from eco_eval.reports.monitoring import accepted_blocks, draft_blocks

    truth: dict[str, Any] = {"answer": answer, "abstain": abstain, "use_output": use_output, "question": question}
    truth |= {"expected": _object("--expected", expected), "inputs": _object("--inputs", inputs)}
    if dry_run:
        draft = api.golden_draft(folder, proposal, last_turn_only=last_turn_only, **truth)
        finish(draft, draft_blocks(draft), json)
    done = api.golden_accept(folder, proposal, last_turn_only=last_turn_only, **truth)
    finish(done, accepted_blocks(done), json)


def dismiss(folder: Folder, proposal: Id, json: Json = False) -> None:
    """Take a proposed case off the list for good."""
    finish(api.golden_dismiss(folder, proposal), [f"Dismissed {proposal}."], json)


def _object(option: str, text: str | None) -> dict[str, Any]:
    from eco_eval.files.values import as_object

    try:
        return as_object(text or "{}")
    except ValueError as error:
        raise BadInput(f"{option}: {error}") from None
