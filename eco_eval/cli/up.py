"""The `up` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from eco_eval.cli.output import Json, as_json, write


class Only(StrEnum):
    traces = "traces"


def up(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="DIR",
            help="An ecosystem, or a folder of them. By default ECO_EVAL_ECOSYSTEMS, or else the current folder.",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(min=1, max=65533, help="The dashboard's port. Dagster and MLflow take the next two.")
    ] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but localhost needs ECO_EVAL_TOKEN.")
    ] = "127.0.0.1",
    only: Annotated[
        Only | None,
        typer.Option(help="Only receive traces and give out promoted configs, in one light process, for production."),
    ] = None,
    json: Json = False,
) -> None:
    """Start the dashboard, the REST API, Dagster and the MLflow UI."""
    from eco_eval.store.project import Project, ecosystems_root

    root = folder.expanduser().resolve() if folder else ecosystems_root()

    def announce(links: dict[str, str]) -> None:
        lines = [f"  {name:<10} {url}" for name, url in links.items()]
        told = [
            f"Serving {root}, with results in {Project.of(root).store_url}",
            "",
            *lines,
            "",
            "Press Ctrl-C to stop.",
        ]
        write(as_json(links) if json else "\n".join(told))

    if only:
        from eco_eval.web.server import serve_traces as serve
    else:
        from eco_eval.web.stack import serve
    serve(root, host, port, announce)
