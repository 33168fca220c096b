"""The `routing` command."""

from pathlib import Path
from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, finish


def routing(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Where to write the results. By default, in DIR.")
    ] = None,
    json: Json = False,
) -> None:
    """Score a router in each of its modes, and recommend the cheapest that no other beats."""
    from eco_eval.reports.routing import routing_view
    from eco_eval.reports.terminal import plain

    report = api.routing(folder, out=out)
    written = plain(f"Wrote routing_eval.json and routing_confusion_*.svg in {out or folder}.", "dim")
    finish(report, [*routing_view(report), written], json)
