"""sweep."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, finish


def sweep(
    folder: Folder,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="The page with the plots and the grid; by default in the home.")
    ] = None,
    json: Json = False,
) -> None:
    """Race the variants on the same cases, and recommend the cheapest that none beats."""
    from eco_eval.reports.sweep import sweep_view
    from eco_eval.reports.terminal import plain
    from eco_eval.spec.ecosystem import load_ecosystem
    from eco_eval.store import home

    ecosystem = load_ecosystem(folder)
    out = out or str(home() / "reports" / f"{ecosystem.name}-sweep.html")
    found = api.sweep(ecosystem, out=out)
    finish(found, [*sweep_view(found), plain(f"The plots and the whole grid are in {out}", "dim")], json)
