"""golden import."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, finish, pairs

if TYPE_CHECKING:
    from rich.text import Text

    from eco_eval.api.importing import Imported


def golden_import(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A path or s3:// URL.", show_default=False)],
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write the cases.")] = "cases.jsonl",
    mapping: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="COLUMN=FIELD", help="Such as text=inputs.question, or notes=- to drop one."),
    ] = None,
    split: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=SEPARATOR", help="Read a column as a list, such as 'tags=;'.")
    ] = None,
    outputs: Annotated[
        str | None, typer.Option(metavar="FILE", help="Keep a system's answers there, for a recorded target.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    json: Json = False,
) -> None:
    """Convert a test set of ragas, DeepEval, promptfoo or OpenAI evals, or any table."""
    result = api.golden_import(
        file, out, mapping=pairs(mapping), split=pairs(split), outputs=outputs, overwrite=overwrite
    )
    finish(result, _view(result), json)


def _view(result: "Imported") -> "Iterator[Text]":
    from eco_eval.reports.terminal import plain

    yield plain(f"Wrote {result.cases} cases to {result.out} (version {result.version}).", "bold")
    if result.outputs:
        yield plain(f"Kept {result.outputs} outputs. Name their file in a `recorded` target to score them.")
    if result.assumed:
        yield plain(f"{result.assumed} If that is wrong, use --map.", "yellow")
    for column, fields in result.carried.items():
        yield plain(f"  {column} -> {', '.join(fields)}")
    if result.left_out:
        yield plain("Not carried over:", "yellow")
    for item in result.left_out:
        yield plain(f"  {item.what} ({item.rows} of the rows): {item.why}")
    if result.without_expected:
        yield plain(f"{result.without_expected} cases expect nothing. Add what a right output must hold.", "yellow")
