"""The `init` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, finish

NEXT = {
    "check": "validate the config and the cases",
    "run": "evaluate it and print the scorecard",
    "promote": "make it the production version, if it scores well enough",
}


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.", show_default=False)],
    example: Annotated[
        str, typer.Option(metavar="NAME", help="starter, credit, support, router, agent, extraction or writing.")
    ] = "starter",
    json: Json = False,
) -> None:
    """Create an ecosystem (a system's config and cases) from an example. No file is overwritten."""
    from eco_eval.reports.terminal import plain

    started = api.init(folder, example=example)
    commands = {f"eco-eval {command} {shlex.quote(started.folder)}": why for command, why in NEXT.items()}
    view = [
        plain(f"Started the ecosystem {started.ecosystem} in {started.folder}, from the {example} example.", "bold"),
        plain(f"  {', '.join(started.files)}"),
        plain("\nIt runs as it is:"),
        *(plain(f"  {command:{max(map(len, commands))}}  # {why}") for command, why in commands.items()),
        plain("\nTo make it yours, call your system from app.py, and put your cases in cases.jsonl and smoke.jsonl."),
    ]
    finish(started, view, json)
