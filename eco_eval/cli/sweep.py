"""The `sweep` command."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, finish


def sweep(
    folder: Folder,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Where to write the HTML report. By default, in .eco_eval.")
    ] = None,
    json: Json = False,
) -> None:
    """Compare the config's variants on the same cases, and recommend the cheapest that no other beats."""
    from eco_eval.reports.sweep import sweep_view
    from eco_eval.reports.terminal import plain
    from eco_eval.spec.ecosystem import load_ecosystem

    ecosystem = load_ecosystem(folder)
    out = out or str(ecosystem.project.home / "reports" / f"{ecosystem.name}-sweep.html")
    found = api.sweep(ecosystem, out=out)
    finish(found, [*sweep_view(found), plain(f"The plots and the whole grid are in {out}", "dim")], json)
