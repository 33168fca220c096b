"""The `golden generate` command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Json, finish
from eco_eval.errors import CannotMeasure

if TYPE_CHECKING:
    from rich.text import Text

    from eco_eval.api.generation import Generated

SKIPPED_SHOWN = 10


def generate(
    docs: Annotated[str, typer.Argument(metavar="DOCS", help="A file or folder of Markdown, text, HTML or PDF.")],
    cases: Annotated[int, typer.Option(help="How many cases to write.")] = 50,
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write them.")] = "generated.jsonl",
    ecosystem: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Propose the cases to this ecosystem, and use its judge.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The LLM that writes them. By default, the judge.")] = None,
    provider: Annotated[str | None, typer.Option(help="anthropic, google, vertex, azure or bedrock.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Its OpenAI-compatible endpoint.")] = None,
    api_key_env: Annotated[str | None, typer.Option(metavar="NAME", help="The variable that holds its key.")] = None,
    price: Annotated[
        tuple[float, float] | None, typer.Option(metavar="IN OUT", min=0, help="What a million tokens cost.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(min=0, help="Stop after spending this much. Rerun to continue.")
    ] = None,
    max_calls: Annotated[int | None, typer.Option(min=1, help="Stop after this many calls. Rerun to continue.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, max=256, help="How many calls at once.")] = None,
    timeout: Annotated[float | None, typer.Option(min=1, help="How many seconds a call may take.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a file that exists.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only estimate the calls and the cost.")] = False,
    json: Json = False,
) -> None:
    """Have an LLM write cases from your documents, for a person to review."""
    from eco_eval.reports.terminal import plain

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
        finish(result, map(plain, _estimate_lines(result)), json)
    finish(result, _view(result), json, CannotMeasure.exit_code if result.stopped else 0)


def _announce(planned: "Generated") -> None:
    from eco_eval.reports.terminal import plain

    for line in _estimate_lines(planned):
        print(plain(line).plain, file=sys.stderr)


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


def _view(result: "Generated") -> "Iterator[Text]":
    from eco_eval.reports.terminal import plain

    kinds = ", ".join(f"{count} {kind}" for kind, count in result.kinds.items())
    written = f"Wrote {result.cases} of {result.wanted} cases to {result.out}: {kinds}."
    yield plain(written if result.cases else "No case was written.", "bold")
    if result.tried:
        yield plain(f"Kept {result.cases} of the {result.tried} questions tried ({result.cases / result.tried:.0%}).")
    for reason, count in result.dropped.items():
        yield plain(f"  {count} dropped because {reason}")
    cost = f" They cost {result.usage.cost:.3g}." if result.usage.cost else ""
    yield plain(f"Made {result.usage.calls} calls, and reused {result.usage.cached} stored replies.{cost}")
    if result.stopped:
        yield plain(result.stopped, "yellow")
    if result.proposed:
        where = "on the dashboard's Proposed cases page, or with `eco-eval golden proposed DIR`"
        yield plain(f"{result.proposed} cases wait for review {where}.")
    elif result.cases and result.proposed is None:
        yield plain("A model wrote these. Read each answer beside its quote, and correct or delete the bad ones.")
        yield plain("Then name the file as evaluation.golden_set.")
