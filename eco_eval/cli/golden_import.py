"""golden import."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, finish
from eco_eval.errors import BadInput

if TYPE_CHECKING:
    from rich.text import Text

    from eco_eval.api.golden_import import Imported


def golden_import(
    file: Annotated[str, typer.Argument(help="A path or s3:// URL.", show_default=False)],
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write the cases.")] = "cases.jsonl",
    mapping: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="COLUMN=FIELD", help="Such as text=inputs.question, or notes=- to drop one."),
    ] = None,
    split: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=SEPARATOR", help="Read a column as a list, such as 'tags=;'.")
    ] = None,
    promptfoo: Annotated[bool, typer.Option("--promptfoo", help="Plain columns are a prompt's variables.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file named by --out.")] = False,
    json: Json = False,
) -> None:
    """Convert a test set of ragas, DeepEval, promptfoo or OpenAI evals, or any table."""
    result = api.golden_import(
        file, out, mapping=_pairs(mapping), split=_pairs(split), promptfoo=promptfoo, overwrite=overwrite
    )
    finish(result, _view(result), json)


def _pairs(options: list[str] | None) -> dict[str, str]:
    pairs = {}
    for option in options or ():
        column, _, value = option.partition("=")
        if not column or not value or column in pairs:
            raise BadInput(f"Cannot use {option!r}. Write COLUMN=VALUE, once for each column.")
        pairs[column] = value
    return pairs


def _view(result: "Imported") -> "Iterator[Text]":
    from eco_eval.reports.terminal import plain

    yield plain(f"Wrote {result.cases} cases to {result.out} (version {result.version}).", "bold")
    for column, fields in result.carried.items():
        yield plain(f"  {column} -> {', '.join(fields)}")
    if result.left_out:
        yield plain("Not carried over:", "yellow")
    for item in result.left_out:
        yield plain(f"  {item.what} ({item.rows}): {item.why}")
    if result.without_expected:
        yield plain(f"{result.without_expected} cases expect nothing. Add what a right output must hold.", "yellow")
