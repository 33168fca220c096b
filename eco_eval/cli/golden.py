"""The `golden generate` and `golden import` commands."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import BaseUrl, Json, KeyVariable, MaxCalls, MaxCost, Provider, finish, pairs
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.reports.blocks import CONTROL_CODES, Block, Line

if TYPE_CHECKING:
    from eco_eval.api.golden import Generated, Imported

SKIPPED_SHOWN = 10


def generate(
    docs: Annotated[str, typer.Argument(metavar="DOCS", help="A file or folder of Markdown, text, HTML or PDF.")],
    cases: Annotated[int, typer.Option(help="How many cases to write.")] = 50,
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write them.")] = "generated.jsonl",
    ecosystem: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Propose the cases to this ecosystem, and use its judge.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The LLM that writes them. By default, the judge.")] = None,
    provider: Provider = None,
    base_url: BaseUrl = None,
    api_key_env: KeyVariable = None,
    price: Annotated[
        tuple[float, float] | None, typer.Option(metavar="IN OUT", min=0, help="What a million tokens cost.")
    ] = None,
    max_cost: MaxCost = None,
    max_calls: MaxCalls = None,
    concurrency: Annotated[int | None, typer.Option(min=1, max=256, help="How many calls at once.")] = None,
    timeout: Annotated[float | None, typer.Option(min=1, help="How many seconds a call may take.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a file that exists.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate the calls and the cost.")] = False,
    json: Json = False,
) -> None:
    """Have an LLM write cases from your documents, for a person to review."""
    result = api.golden_generate(
        docs,
        out,
        cases=cases,
        ecosystem=ecosystem,
        model=model,
        provider=provider,
        base_url=base_url,
        api_key_env=api_key_env,
        price=price,
        max_cost=max_cost,
        max_calls=max_calls,
        concurrency=concurrency,
        timeout=timeout,
        overwrite=overwrite,
        dry_run=dry_run,
        on_estimate=_announce,
    )
    if dry_run:
        finish(result, _estimate_lines(result), json)
    finish(result, _generated_blocks(result), json, CannotMeasure.exit_code if result.stopped else 0)


def _announce(planned: "Generated") -> None:
    for line in _estimate_lines(planned):
        print(CONTROL_CODES.sub("", line), file=sys.stderr)


def _estimate_lines(planned: "Generated") -> Iterator[str]:
    yield f"Documents read: {planned.documents:,}. Passages to ask about: {planned.passages:,}."
    for name, reason in list(planned.skipped.items())[:SKIPPED_SHOWN]:
        yield f"  Skipped {name}: {reason}"
    if len(planned.skipped) > SKIPPED_SHOWN:
        yield f"  ... and {len(planned.skipped) - SKIPPED_SHOWN:,} more, which --json lists."
    estimate = planned.estimate
    cost = "Add --price IN OUT to see the cost." if estimate.cost is None else f"That costs about {estimate.cost:.3g}."
    tokens = f"{estimate.input_tokens:,} tokens in and {estimate.output_tokens:,} out"
    yield f"{planned.wanted:,} cases take about {estimate.calls:,} calls to {planned.model}, with {tokens}. {cost}"


def _generated_blocks(result: "Generated") -> Iterator[Block]:
    kinds = ", ".join(f"{count} {kind}" for kind, count in result.kinds.items())
    written = f"Wrote {result.cases} of {result.wanted} cases to {result.out}: {kinds}."
    yield Line(written if result.cases else "No case was written.", "title")
    if result.tried:
        yield f"Kept {result.cases} of the {result.tried} questions tried ({result.cases / result.tried:.0%})."
    for reason, count in result.dropped.items():
        yield f"  {count} dropped because {reason}"
    cost = f" They cost {result.usage.cost:.3g}." if result.usage.cost else ""
    yield f"Made {result.usage.calls} calls, and reused {result.usage.cached} stored replies.{cost}"
    if result.stopped:
        yield Line(result.stopped, "warn")
    if result.proposed:
        where = "on the dashboard's Proposed cases page, or with `eco-eval golden proposed DIR`"
        yield f"{result.proposed} cases wait for review {where}."
    elif result.cases and result.proposed is None:
        yield "A model wrote these. Read each answer beside its quote, and correct or delete the bad ones."
        yield "Then name the file as evaluation.golden_set."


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
    finish(result, _imported_blocks(result), json)


def _mapped(options: list[str]) -> dict[str, str]:
    """The field follows the last equals sign, as in `type=unanswerable=expected.should_abstain`."""
    mapping = {}
    for option in options:
        source, _, field = option.rpartition("=")
        if not source or not field or source in mapping:
            raise BadInput(f"Cannot use {option!r}. Write COLUMN=FIELD, once for each column.")
        mapping[source] = field
    return mapping


def _imported_blocks(result: "Imported") -> Iterator[Block]:
    yield Line(f"Wrote {result.cases} cases to {result.out} (version {result.version}).", "title")
    if result.tool:
        yield f"Read as a file of {result.tool}."
    if result.outputs:
        yield f"Kept {result.outputs} outputs. Name their file in a `recorded` target to score them."
    if result.assumed:
        yield Line(f"{result.assumed} If that is wrong, use --map.", "warn")
    for column, fields in result.carried.items():
        yield f"  {column} -> {', '.join(fields)}"
    if result.left_out:
        yield Line("Not carried over:", "warn")
    for item in result.left_out:
        yield f"  {item.what} ({item.rows} of the rows): {item.why}"
    if result.without_expected:
        yield Line(
            f"Nothing is expected of {result.without_expected} of the cases. Add what a right output must hold.", "warn"
        )
    if result.metrics:
        yield Line("\nTo score these cases, put this in ecosystem.yaml:\n", "title")
        yield from _evaluation_block(result)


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
