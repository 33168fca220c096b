"""Streams whose events have a shape of the service's own, such as `{"answer": "30 "}` or bare text."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import lookup
from eco_eval.targets.streams.events import DONE, StreamEvent
from eco_eval.transcript import ToolCall, UnreadableMessages, read_call
from eco_eval.transcript.parts import Part, calls_within
from eco_eval.transcript.shapes import NAME_KEYS

TEXT_PATHS = (
    *("answer", "token", "delta", "text", "content", "chunk", "output", "response", "result", "completion", "data"),
    *("textDelta", "answer.content", "delta.content", "delta.text", "message.content"),
)
NOT_THE_ANSWER = re.compile(
    r"(?<![a-z])(status|progress|ping|heartbeat|keep.?alive|think|thought|reason|tool|source|context|citation|retriev"
    r"|meta|log|debug|usage|step|human|user|suggest|follow|title)",
    re.IGNORECASE,
)
CLOSING = ("done", "end", "close", "finish", "complete")
WHOLE_ANSWER = re.compile(r"answer|final|result|complete", re.IGNORECASE)
TOOL_CALL = re.compile(r"(tool|function).?(call|use|start)|tool-input-(available|error)", re.IGNORECASE)
BOOKKEEPING = frozenset(
    {"type", "event", "id", "run_id", "index", "created", "created_at", "timestamp"}
    | {"status", "progress", "step", "done", "finish_reason", "error"}
)
TextIn = Callable[[StreamEvent], tuple[str, Any]]
"""Gives where an event's text is, and what is there."""


def is_closing(event: StreamEvent) -> bool:
    """Whether the event says that the stream is complete."""
    if event.data == DONE or not {event.name.lower(), event.kind.lower()}.isdisjoint(CLOSING):
        return True
    return event.fields.get("done") is True or bool(event.fields.get("finish_reason"))


def usual_text(event: StreamEvent) -> tuple[str, Any]:
    """Looks where services usually put a piece of the answer."""
    if isinstance(event.data, str):
        return "", None if event.data == DONE or event.name in CLOSING else event.data
    found = ((path, lookup(event.data, path)) for path in TEXT_PATHS)
    return next(((path, text) for path, text in found if text and isinstance(text, str)), ("", None))


def find_answer(events: Sequence[StreamEvent], text_in: TextIn, only: str | None) -> tuple[str, float] | None:
    """The answer, and when its first piece came. `only` names the kind of event that holds it."""
    kinds: dict[tuple[str, str], list[str]] = {}
    arrivals = []
    for event in events:
        is_wanted = only in (event.kind, event.name) if only else not NOT_THE_ANSWER.search(event.kind)
        path, text = text_in(event) if is_wanted else ("", None)
        if text and isinstance(text, str):
            kinds.setdefault((event.kind, path), []).append(text)
            arrivals.append(event.seconds)
    if not kinds:
        return None
    *earlier, (last_kind, last_path) = kinds
    last = join(kinds[last_kind, last_path])
    is_final = len(kinds[last_kind, last_path]) == 1 and WHOLE_ANSWER.search(f"{last_kind} {last_path}")

    def is_replaced(kind: str, path: str) -> bool:
        """A final event may be reworded, but one that is much shorter in the same field is only the last piece."""
        text = join(kinds[kind, path])
        if text.strip() == last.strip():
            return True
        return bool(is_final) and (last_path == "answer" != path or 2 * len(last) >= len(text))

    if all(is_replaced(*place) for place in earlier):
        return last, arrivals[0]
    places = ", ".join(f"{kind} ({path or 'text'})" for kind, path in kinds)
    raise CallFailed(
        f"several kinds of events hold text: {places}. Name the answer's in the target's answer_event or response"
    )


def join(texts: Sequence[str]) -> str:
    """Pieces are added up, unless each holds all the text so far, or the last repeats the whole."""
    *earlier, last = texts
    if len(earlier) > 1 and "".join(earlier).strip() == last.strip() and any(map(str.isalpha, last)):
        return last
    # Short pieces can repeat by chance: "1" and then "10" is 110, and "ha" and then "ha" is "haha".
    is_words = len(last) > 2 and any(map(str.isalpha, last))
    if is_words and all(after.startswith(before) for before, after in pairwise(texts)):
        return last
    return "".join(texts)


def combine(values: Sequence[Any]) -> Any:
    """One value from all that a field held. Texts and lists may come in pieces; of anything else the last counts."""
    given = [value for value in values if value not in (None, "", [])] or values
    if all(isinstance(value, dict) for value in given):
        names = dict.fromkeys(name for value in given for name in value)
        found = {name: [value[name] for value in given if name in value] for name in names}
        return {name: each[-1] if name in BOOKKEEPING else combine(each) for name, each in found.items()}
    if all(value == given[-1] for value in given):
        return given[-1]
    if all(isinstance(value, str) for value in given):
        return join(given)
    if all(isinstance(value, list) for value in given):
        grows = all(after[: len(before)] == before for before, after in pairwise(given))
        return given[-1] if grows else [item for value in given for item in value]
    return given[-1]


def tool_calls(events: Sequence[StreamEvent]) -> list[ToolCall]:
    """The calls that have an event of their own, such as `{"type": "tool_call", "name": ..., "arguments": ...}`."""
    calls = []
    for event in events:
        if TOOL_CALL.fullmatch(event.kind):
            try:
                calls.append(read_call(event.data))
            except UnreadableMessages as error:
                raise CallFailed(f"a tool call in the stream cannot be read: {error}") from None
    return calls


def tools_named(event: StreamEvent) -> list[str]:
    """The tools that an event of any shape tells of, such as `{"event": "on_tool_start", "name": ...}`."""
    names = [name for name, _ in calls_within(event.fields | {"type": None}, only_marked=True)]
    if "tool" in event.kind.lower() and (name := Part(event.fields).take_label(NAME_KEYS)):
        names.append(name)
    return names
