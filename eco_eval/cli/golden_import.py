"""The `golden import` command."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, finish, pairs
from eco_eval.errors import BadInput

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
    """Convert cases from ragas, DeepEval, promptfoo, OpenAI evals, Inspect, LangSmith, Langfuse or any table."""
    result = api.golden_import(
        file, out, mapping=_mapped(mapping or []), split=pairs(split), outputs=outputs, overwrite=overwrite
    )
    finish(result, _view(result), json)


def _mapped(options: list[str]) -> dict[str, str]:
    """The field follows the last equals sign, as in `type=unanswerable=expected.should_abstain`."""
    mapping = {}
    for option in options:
        source, _, field = option.rpartition("=")
        if not source or not field or source in mapping:
            raise BadInput(f"Cannot use {option!r}. Write COLUMN=FIELD, once for each column.")
        mapping[source] = field
    return mapping


def _view(result: "Imported") -> "Iterator[Text]":
    from eco_eval.reports.terminal import plain

    yield plain(f"Wrote {result.cases} cases to {result.out} (version {result.version}).", "bold")
    if result.tool:
        yield plain(f"Read as a file of {result.tool}.")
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
        yield plain(
            f"Nothing is expected of {result.without_expected} of the cases. Add what a right output must hold.",
            "yellow",
        )
    if result.metrics:
        yield plain("\nTo score these cases, put this in ecosystem.yaml:\n", "bold")
        yield from map(plain, _evaluation_block(result))


def _evaluation_block(result: "Imported") -> Iterator[str]:
    import yaml

    def on_one_line(value: object) -> str:
        return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=1000, allow_unicode=True).strip()

    yield "evaluation:"
    yield f"  golden_set: {on_one_line([result.out if '://' in result.out else PurePath(result.out).name])[1:-1]}"
    if any(metric["scorer"] in ("rubric", "goal_reached") for metric in result.metrics):
        yield "  judge: {model: gpt-4.1-mini}  # or another LLM: the keyless judge cannot grade these"
    if result.needs_simulator:
        yield "  simulator: {model: gpt-4.1-mini}  # or another LLM, to play the user"
    yield "  metrics:"
    yield from (f"    - {on_one_line(metric)}" for metric in result.metrics)
