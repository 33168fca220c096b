"""Lists of cases, and single cases, as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eco_eval.files.lookup import as_text
from eco_eval.reports.blocks import TONES, Block, Line, Rows, formatted
from eco_eval.reports.case_view import CaseView, Reply
from eco_eval.reports.transcript_view import TranscriptView
from eco_eval.transcript import ToolCall
from eco_eval.wording import shortened

METRICS_SHOWN, LONGEST_CELL, LONGEST_VALUE = 4, 110, 2000


def case_rows(views: Sequence[CaseView], longest: int = LONGEST_CELL) -> Rows:
    """A row for each case, with why it missed, or else what it answered."""
    return [
        {"case": view.case.name, "result": view.standing}
        | {name: formatted(view.line.scores[name]) for name in view.metrics[:METRICS_SHOWN]}
        | {"why, or the output": _short(view.why or view.gist, longest)}
        for view in views
    ]


def list_blocks(views: Sequence[CaseView], total: int) -> Iterator[Block]:
    yield case_rows(views)
    if total > len(views):
        yield Line(f"... and {total - len(views):,} more. Raise --limit, or use --json.", "soft")


def case_blocks(view: CaseView, baseline_role: str = "") -> Iterator[Block]:
    case = view.case
    yield Line(f"{case.name}: {view.standing}", TONES[view.standing], strong=True)
    yield from _fields("inputs", case.inputs)
    yield from [_field("conversation", case.conversation)] if case.conversation else ()
    yield from (*_fields("expected", case.expected), *_fields("labels", case.labels))
    for reply in view.replies:
        yield from _reply_blocks(view, reply, "Replicate")
    for reply in view.baseline[:1] if view.change else ():
        yield from _reply_blocks(view, reply, f"The {baseline_role}'s replicate")


def _reply_blocks(view: CaseView, reply: Reply, title: str) -> Iterator[Block]:
    attempt, numbers = reply.attempt, ", ".join(map(str, reply.replicates))
    plural = "s" if len(reply.replicates) > 1 else ""
    yield Line(f"\n{title}{plural} {numbers}: {reply.standing} ({attempt.latency * 1000:,.1f} ms)", "title")
    if attempt.error is not None:
        yield Line(f"  the target failed: {attempt.error}", "bad")
        return
    if reply.transcript:
        yield from _transcript_blocks(reply.transcript)
    yield from _fields("output", reply.others if reply.transcript else attempt.output or {})
    yield from (Line(_short(claim.get("text")), "bad", label="unsupported") for claim in reply.unsupported)
    for name, score in view.scores_of(reply).items():
        text = f"could not be scored: {score.error}" if score.error else formatted(score.value) or "not applicable"
        yield Line(f"{text}  {score.reason}", "bad" if name in reply.missed else "", label=name)


def _transcript_blocks(transcript: TranscriptView) -> Iterator[Block]:
    for message in transcript.messages:
        if message.text:
            yield _field(message.role, message.text)
        for call in message.calls:
            result = "" if call.result is None else f" → {call.result}"
            yield _field("failed call" if call.failed else "call", _call_text(call) + result)
    if transcript.ending:
        yield Line(f"  {transcript.ending}", "soft")
    for row in (row for table in transcript.tables for row in table.rows if row.tone == "bad"):
        calls = {"expected": row.expected, "called": row.made}
        told = ", ".join(f"{name} {_call_text(call)}" for name, call in calls.items() if call)
        yield Line(_short(told), "bad", label=row.finding)


def _call_text(call: ToolCall) -> str:
    return f"{call.name}({as_text(call.arguments)})"


def _fields(section: str, values: Mapping[str, Any]) -> Iterator[Line]:
    return (_field(f"{section}.{key}", value) for key, value in values.items())


def _field(name: str, value: Any) -> Line:
    return Line(_short(value), label=name)


def _short(value: Any, longest: int = LONGEST_VALUE) -> str:
    return shortened(" ".join(as_text(value).split()), longest)
