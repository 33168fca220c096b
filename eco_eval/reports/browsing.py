"""Runs, lists of cases and single cases, for the terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType

from eco_eval.files.lookup import as_text
from eco_eval.reports.terminal import plain, table
from eco_eval.reports.transcript_view import ENDINGS, SHOWN_AS_TRANSCRIPT
from eco_eval.results.listing import CaseLine
from eco_eval.results.results import CaseResult, ScoredTrial
from eco_eval.transcript.output import readable_transcript
from eco_eval.wording import shortened

METRICS_SHOWN, LONGEST_CELL, LONGEST_VALUE = 4, 110, 2000


def lines_view(lines: Sequence[CaseLine], limit: int) -> Iterator[RenderableType]:
    """A row for each case, with why it missed, or else what it answered."""
    rows = [
        {"case": line.name, "result": "pass" if not line.miss_rate else "failed" if line.miss_rate == 1 else "flaky"}
        | {name: score_text(score) for name, score in list(line.scores.items())[:METRICS_SHOWN]}
        | {
            "why, or the output": _short(
                line.why or as_text((line.output or {}).get("answer", line.output)), LONGEST_CELL
            )
        }
        for line in lines[:limit]
    ]
    if rows:
        yield table(rows)
    if len(lines) > limit:
        yield plain(f"... and {len(lines) - limit:,} more. Raise --limit, or use --json.", "dim")


def case_view(result: CaseResult) -> Iterator[RenderableType]:
    """The case and its replicates. Replicates with the same output and scores are shown once."""
    case = result.case
    yield plain(case.name, "bold")
    for section in ("inputs", "conversation", "expected", "labels"):
        if value := getattr(case, section):
            yield from _fields(section, value)
    alike: dict[str, tuple[list[str], ScoredTrial]] = {}
    for number, attempt in enumerate(result.attempts, 1):
        key = as_text([attempt.output, attempt.error, attempt.scores])
        alike.setdefault(key, ([], attempt))[0].append(str(number))
    for numbers, attempt in alike.values():
        yield plain(
            f"\nReplicate{'s' if numbers[1:] else ''} {', '.join(numbers)} ({attempt.latency * 1000:,.1f} ms)", "bold"
        )
        if attempt.error is not None:
            yield plain(f"  the target failed: {attempt.error}", "red")
            continue
        yield from _output_view(attempt.output or {})
        for name, score in attempt.scores.items():
            text = f"could not be scored: {score.error}" if score.error else score_text(score.value) or "not applicable"
            yield plain(f"  {name}: {text}", "bold") + plain(f"  {score.reason}", "not bold")


def score_text(score: float | None) -> str:
    return "" if score is None else f"{score:.3f}"


def _output_view(output: dict[str, Any]) -> Iterator[RenderableType]:
    """An agent's messages are shown as a dialogue, and every other field as it is."""
    if not (output.get("messages") and (transcript := readable_transcript(output))):
        yield from _fields("output", output)
        return
    for message in transcript.messages:
        if message.text:
            yield from _fields(message.role, message.text)
        for call in message.calls:
            result = "" if call.result is None else f" → {call.result}"
            yield from _fields(
                "failed call" if call.failed else "call", f"{call.name}({as_text(call.arguments)}){result}"
            )
    if ending := ENDINGS.get(str(output.get("ended"))):
        yield plain(f"  {ending}", "dim")
    yield from _fields("output", {key: value for key, value in output.items() if key not in SHOWN_AS_TRANSCRIPT})


def _fields(section: str, value: Any) -> Iterator[RenderableType]:
    named = {f"{section}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {section: value}
    for name, item in named.items():
        yield plain(f"  {name}: ", "dim") + plain(_short(as_text(item), LONGEST_VALUE), "not dim")


def _short(text: str, longest: int) -> str:
    return shortened(" ".join(text.split()), longest)
