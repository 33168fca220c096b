"""The `report` command."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import BaselineName, Folder, Json, finish, write


def report(
    folder: Folder,
    format: Annotated[
        str | None, typer.Option(help="html, markdown, junit or csv. By default it follows the suffix of --out.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Where to write it. By default, standard output.")
    ] = None,
    baseline: BaselineName = None,
    json: Json = False,
) -> None:
    """Write the verdict and its evidence as HTML, Markdown, JUnit XML or CSV."""
    text = api.report(folder, format=format, out=out, baseline=baseline)
    if out or json:
        finish({"out": out} if out else {"report": text}, [f"Wrote {out}"], json)
    write(text.removesuffix("\n"))
