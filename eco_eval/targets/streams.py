"""Puts a stream's events together into the output that one whole reply would have given.

Events in no known protocol have a shape of the service's own, such as `{"answer": "30 "}` or bare text.
"""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import Any

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.providers.failures import check_stop_reason, excerpt
from eco_eval.targets.reply import DONE, PASSED_ON, StreamEvent, pick
from eco_eval.targets.stream_protocols import READERS, Assembly
from eco_eval.transcript import (
    Message,
    ToolCall,
    Transcript,
    UnreadableMessages,
    read_call,
    readable_transcript,
    with_answer_and_trajectory,
)
from eco_eval.transcript.output import reports_calls
from eco_eval.transcript.parts import Part, calls_within
from eco_eval.transcript.shapes import NAME_KEYS

Output = dict[str, Any]
FAILED_KINDS = ("error", "exception", "failed", "response.failed", "run_error", "abort")
KEPT_BESIDE_A_PROTOCOL = ("contexts", "citations", "abstained", "state", "build")
UNCLOSED = (
    "The service ends its streams with a closing event, but its first ones had none. "
    "Their answers may have been cut short."
)


class Endings:
    """Tells a service's own stream that stopped early from a short answer, by how its other streams end."""

    def __init__(self) -> None:
        self._has_closed = self._was_unclosed = False

    def check(self, events: Sequence[StreamEvent], is_framed: bool, note: Callable[[str], None]) -> None:
        if any(map(is_closing, events)):
            self._has_closed = True
            if self._was_unclosed:
                note(UNCLOSED)
        elif self._has_closed:
            raise _cut_short(events)
        elif not is_framed:
            raise CallFailed(
                "nothing shows that the stream was complete. End it with `data: [DONE]`, or send it in HTTP chunks"
            )
        else:
            self._was_unclosed = True


def streamed_output(events: Sequence[StreamEvent], paths: Any, answer_event: str | None) -> tuple[Output, float, bool]:
    """The output, the seconds to its first token, and whether its text came in no known protocol.

    `paths` is the target's `response`, and applies to each event.
    Raises `CallFailed` unless the stream ended well and is understood.
    """
    if not events:
        raise CallFailed("the reply is a stream with no events")
    _check_ending(events)
    known, others = _read_protocols(events)
    found = _own_answer(events if paths else others, known, paths, answer_event)
    answer, first_token = found or ("".join(known.texts), known.first_token or events[-1].seconds)
    if paths:
        output = _fields(events, PASSED_ON) | _picked(events, paths)
    elif known.has_begun:
        output = _fields(events, KEPT_BESIDE_A_PROTOCOL)
    elif found:
        output = _beside_the_answer(others)
    else:
        output = _fields(events, PASSED_ON) | _whole_reply(others)
    if found or known.has_begun:
        output["answer"] = answer
    needs_an_answer = isinstance(paths, dict) and "answer" in paths
    if not output.keys() - set(PASSED_ON) or (needs_an_answer and "answer" not in output):
        fix = f"Nothing is at {paths}" if paths else "Give its path in the target's response"
        raise CallFailed(f"no answer was found in the stream. {fix}. It sent: {_shown(events)}")
    if usage := known.usage():
        output["usage"] = (own if isinstance(own := output.get("usage"), dict) else {}) | usage
    return _with_calls(output, known, others), first_token, bool(found) and not known.has_begun


def _check_ending(events: Sequence[StreamEvent]) -> None:
    for event in events:
        if _is_failure(event):
            raise CallFailed(f"the stream reported an error: {excerpt(as_text(event.data))}")
        check_stop_reason(event.fields.get("finish_reason") or event.fields.get("finishReason"))
    last = next((event.fields for event in reversed(events) if event.fields), {})
    if last.get("status") in ("error", "failed"):
        raise CallFailed(f"the stream reported an error: {excerpt(as_text(last))}")
    is_langserve = any(event.name == "metadata" and "run_id" in event.fields for event in events)
    if (is_langserve and events[-1].name == "data") or (last.get("done") is False and events[-1].data != DONE):
        raise _cut_short(events)


def _is_failure(event: StreamEvent) -> bool:
    if event.name.lower() in FAILED_KINDS or event.kind.lower() in FAILED_KINDS:
        return True
    # A tool may fail, and the agent go on.
    if "tool" in event.kind.lower():
        return False
    # Strands gives up with `force_stop`, and Bedrock with a field such as `modelStreamErrorException`.
    return any(value for name, value in event.fields.items() if name in ("error", "force_stop") or "Exception" in name)


def _read_protocols(events: Sequence[StreamEvent]) -> tuple[Assembly, list[StreamEvent]]:
    """What the events of known protocols say, and the other events."""
    known, others = Assembly(), []
    for event in events:
        try:
            if not any(read(event.fields, known) for read in READERS):
                others.append(event)
        except (KeyError, TypeError, AttributeError, ValueError):
            raise CallFailed(f"an event of the stream is not understood: {_shown([event])}") from None
        if known.has_begun and known.first_token is None:
            known.first_token = event.seconds
    if known.has_begun and known.is_open and not any(event.data == DONE for event in others):
        raise _cut_short(events)
    return known, others


def _answer_path(paths: Any) -> Any:
    return paths.get("answer") if isinstance(paths, dict) else paths


def _own_answer(
    events: Sequence[StreamEvent], known: Assembly, paths: Any, answer_event: str | None
) -> tuple[str, float] | None:
    """The answer at the target's own path. Without one, where services usually put it, unless a protocol gave it."""
    if path := _answer_path(paths):
        return find_answer(events, lambda event: (path, pick(path, event.data)), answer_event)
    return None if known.texts else find_answer(events, usual_text, answer_event)


def _picked(events: Sequence[StreamEvent], paths: Any) -> Output:
    """What is at the paths, except an answer in words."""
    found = [value for event in events if (value := pick(paths, event.fields)) is not MISSING]
    whole = combine(found)
    if isinstance(paths, str) and isinstance(whole, dict):
        return whole
    output = whole if isinstance(whole, dict) else {"answer": whole}
    return {name: value for name, value in output.items() if name != "answer" or not isinstance(value, str | None)}


def _beside_the_answer(events: Sequence[StreamEvent]) -> Output:
    """The events' other fields. An answer that came in one event keeps all that it came with."""
    names = {name for event in events if not TOOL_CALL.fullmatch(event.kind) for name in event.fields}
    output = _fields(events, names - BOOKKEEPING - {*TEXT_PATHS, "message"})
    spoken = [event for event in events if event.fields.get("answer")] or [
        event for event in events if usual_text(event)[1]
    ]
    return output | spoken[0].fields if len(spoken) == 1 else output


def _whole_reply(events: Sequence[StreamEvent]) -> Output:
    """For notes on progress and then one object, or for an agent's whole conversation after each step."""
    said = [event.fields for event in events if not NOT_THE_ANSWER.search(event.kind)]
    replies = [fields for fields in said if fields.keys() - BOOKKEEPING - set(PASSED_ON)]
    if replies and all("messages" in reply for reply in replies):
        output = with_answer_and_trajectory(combine(replies))
        return output if output.get("answer") else {}
    return replies[0] if len(replies) == 1 and replies[0].get("answer") != "" else {}


def _fields(events: Sequence[StreamEvent], names: Collection[str]) -> Output:
    found = [{name: value for name, value in event.fields.items() if name in names} for event in events]
    return {name: value for name, value in combine(found).items() if value is not None}


def _with_calls(output: Output, known: Assembly, others: Sequence[StreamEvent]) -> Output:
    calls = [ToolCall.parse(call.name, call.arguments, call.id) for call in known.calls]
    names = {call.name for call in calls}
    if calls := calls + [call for call in tool_calls(others) if call.name not in names]:
        said = Transcript([Message("assistant", as_text(output.get("answer")), calls)])
        output = with_answer_and_trajectory({"messages": known.whole_messages or said.as_chat_messages()} | output)
    # An output that lists calls is taken to list them all.
    if (reports_calls(output) or "trajectory" in output) and (transcript := readable_transcript(output)):
        told = {*(call.name for call in calls), *(name for event in others for name in tools_named(event))}
        if lost := told - {call.name for call in transcript.calls}:
            raise CallFailed(f"the stream tells of a call of {min(lost)}. Send it as an event of type `tool_call`")
    return output


def _cut_short(events: Sequence[StreamEvent]) -> CallFailed:
    return CallFailed(f"the stream ended before it said that it was complete. Its last event: {_shown(events[-1:])}")


def _shown(events: Sequence[StreamEvent]) -> str:
    return excerpt(" ".join(as_text(event.data) for event in events[:20]))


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
