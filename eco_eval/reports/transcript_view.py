"""A trial as a conversation, with the expected tool calls beside those that were made."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from eco_eval.files.lookup import MISSING
from eco_eval.golden.case import Case, TurnCase
from eco_eval.plan.plan import Plan
from eco_eval.scorers.base import Sample
from eco_eval.scorers.by_turn import outputs_of, scored_parts
from eco_eval.scorers.fields import Passage
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.transcript import Message, ToolCall, Transcript, UnreadableMessages, read_calls, readable_transcript

SHOWN_AS_TRANSCRIPT = ("messages", "turns", "ended", "answers_only")
ENDINGS = {
    "user": "The simulated user ended the conversation.",
    "max_turns": "The conversation was stopped at max_turns.",
    "simulator": "The simulated user failed, so this conversation has no score.",
    "max_steps": "The model was still calling tools, and was stopped at max_steps.",
}


@dataclass
class CallRow:
    expected: ToolCall | None
    made: ToolCall | None
    finding: str
    tone: str


@dataclass
class CallTable:
    """What one `trajectory` metric compared, in one turn or in the whole."""

    title: str
    rows: list[CallRow]


@dataclass
class TranscriptView:
    messages: list[Message]
    """Each call that failed is flagged, also if only `failed_when` says so."""
    tables: list[CallTable]
    ending: str

    def shows(self, contexts: list[Passage]) -> bool:
        """Whether these are just the tools' results, which need not be listed again."""
        return [passage.text for passage in contexts] == Transcript(self.messages).tool_results


def view_transcript(plan: Plan, case: Case, output: dict[str, Any]) -> TranscriptView | None:
    """None for an output that is just an answer."""
    scorers = [scorer for scorer in plan.scorers if isinstance(scorer, Trajectory)]
    if not (transcript := readable_transcript(output)):
        return None
    tables = [table for scorer in scorers for table in _tables(scorer, case, output)]
    if not (output.get("messages") or transcript.calls or tables):
        return None
    for call in transcript.calls:
        call.failed = call.failed or any(scorer.has_failed(call) for scorer in scorers)
    ending = ENDINGS.get(str(output.get("stopped"))) or ENDINGS.get(str(output.get("ended")), "")
    return TranscriptView(transcript.messages, tables, ending)


def _tables(scorer: Trajectory, case: Case, output: dict[str, Any]) -> Iterator[CallTable]:
    if not (parts := scored_parts(scorer, case)):
        return
    for part, own in outputs_of(parts, output):
        try:
            rows = list(_rows(scorer, part, (own and scorer.calls_in(Sample(part, own))) or []))
        except UnreadableMessages:
            continue
        # A turn is also in the whole, so it gets a table of its own only if it has something to add.
        if not isinstance(part, TurnCase):
            yield from [CallTable(scorer.id, rows)] if rows else ()
        elif scorer.wanted(part) is not MISSING and any(row.expected or row.tone == "bad" for row in rows):
            yield CallTable(f"{scorer.id}, turn {part.number}", rows)


def _rows(scorer: Trajectory, case: Case, calls: list[ToolCall]) -> Iterator[CallRow]:
    yield from (CallRow(None, call, "forbidden", "bad") for call in calls if scorer.forbids(call))
    if (wanted := scorer.wanted(case)) is MISSING:
        return
    matching = scorer.matching(read_calls(wanted), [call for call in calls if not scorer.forbids(call)])
    spare = matching.spare
    for index, expected in enumerate(matching.wanted):
        if index in matching.partners:
            yield CallRow(expected, matching.made[matching.partners[index]], "matches", "good")
        elif made := next((call for call in spare if call.name == expected.name), None):
            spare.remove(made)
            yield CallRow(expected, made, "out of order" if matching.fits(expected, made) else "differs", "bad")
        else:
            yield CallRow(expected, None, "missing", "bad")
    for call in spare:
        yield CallRow(None, call, *(("allowed", "plain") if matching.allows(call) else ("not expected", "bad")))
    yield from (CallRow(None, call, "failed, left out", "warn") for call in matching.failed)
