"""Joins the spans of each trace into one row, with the same `messages` that a target would give."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from eco_eval.files.documents import Numbered, Reject
from eco_eval.files.lookup import as_text
from eco_eval.monitoring.traffic.record import TraceRow
from eco_eval.monitoring.traffic.traces import conventions
from eco_eval.monitoring.traffic.traces.spans import MALFORMED, TraceSpan, spans_in
from eco_eval.transcript import Message, ToolCall, Transcript, UnreadableMessages, read_messages

QUESTION_KEYS = ("query", "question", "input", "prompt", "message", "text")
ANSWER_KEYS = ("answer", "output", "result", "response", "content", "text")
NO_MODEL_SPANS = (
    "none of its {} traces has a span of a model, an agent or a retriever. Instrument the model's client with "
    "OpenTelemetry's GenAI conventions, OpenInference or MLflow."
)


def trace_rows(exports: Numbered, reject: Reject) -> Numbered:
    """One row for each trace of a model, agent or retriever. Other traces, such as health checks, are left out."""
    traces: dict[str, tuple[int, list[TraceSpan]]] = {}
    for line, export in exports:
        try:
            for span in list(spans_in(export)):
                traces.setdefault(span.trace_id, (line, []))[1].append(span)
        except MALFORMED as error:
            reject(line, f"not an export of spans ({type(error).__name__}: {error}).")
    requests = 0
    for line, pieces in traces.values():
        trace = _Trace(pieces)
        if trace.models or trace.requests or trace.retrievals:
            requests += 1
            try:
                yield line, trace.row()
            except MALFORMED as error:
                reject(line, f"the messages of trace {pieces[0].trace_id} cannot be read: {error}.")
    if traces and not requests:
        reject(1, NO_MODEL_SPANS.format(len(traces)))


class _Trace:
    def __init__(self, pieces: list[TraceSpan]) -> None:
        self.spans = sorted(_joined(pieces), key=lambda span: (span.start_time_unix_nano, -span.end_time_unix_nano))
        work = [(conventions.work_of(span), span) for span in self.spans]
        self.models, self.tools, self.retrievals, self.requests = (
            [span for done, span in work if done == wanted] for wanted in ("model", "tool", "retrieval", "request")
        )

    def row(self) -> TraceRow:
        """Every attribute is in the row too, for `monitoring.fields`, as are the outermost function's values."""
        outermost, transcript = self.spans[0], self._transcript()
        whole = [read(span) for span in self.requests[:1] for read in (conventions.input_of, conventions.output_of)]
        row = TraceRow(pair for value in whole if isinstance(value, dict) for pair in value.items())
        for span in reversed(self.spans):
            row.update(span.attributes)
        costs = [cost for span in self.models if (cost := conventions.cost_of(span)) is not None]
        found = {
            "id": outermost.trace_id,
            "timestamp": outermost.start_time_unix_nano,
            "query": next(filter(None, self._queries()), None),
            "answer": next(filter(None, self._answers()), None) or transcript.answer,
            "contexts": [document for span in self.spans for document in conventions.documents(span)],
            "messages": transcript.as_chat_messages(),
            "latency": (max(span.end_time_unix_nano for span in self.spans) - outermost.start_time_unix_nano) / 1e9,
            "cost": sum(costs) if costs else None,
            "error": outermost.error,
        }
        row.update((name, value) for name, value in found.items() if value or value == 0)
        return row

    def _queries(self) -> Iterator[str | None]:
        """A model's user message may be a whole prompt with passages in it, so it is the last resort."""
        yield from map(_asked_in, self.requests[:1])
        for span in self.spans:
            yield as_text(span.attributes.get("gen_ai.retrieval.query.text"))
        yield from map(_asked_in, (*self.retrievals, *self.models))

    def _answers(self) -> Iterator[str | None]:
        """The application may have changed what the model said before it answered."""
        for span in self.requests[:1]:
            yield _last_said(conventions.output_messages(span), "assistant")
            yield _text_in(conventions.output_of(span), ANSWER_KEYS)

    def _transcript(self) -> Transcript:
        """The model's last call has seen the whole conversation. Other spans add the tool calls that it lacks."""
        by_end = sorted(self.models, key=lambda span: -span.end_time_unix_nano)
        told = (
            conventions.input_messages(span) + conventions.output_messages(span) for span in (*by_end, *self.requests)
        )
        transcript = read_messages(next(filter(None, told), []))
        replies = (read_messages(conventions.output_messages(span)) for span in self.models)
        _add_calls(transcript, (call for reply in replies for call in reply.calls))
        _add_calls(transcript, map(conventions.tool_call, self.tools))
        return transcript


def _joined(pieces: list[TraceSpan]) -> Iterator[TraceSpan]:
    """Log records join their span, and what an exporter sent twice counts once."""
    by_id: dict[object, list[TraceSpan]] = {}
    for number, piece in enumerate(pieces):
        by_id.setdefault(piece.span_id or number, []).append(piece)
    for same in by_id.values():
        span = max(same, key=lambda piece: piece.end_time_unix_nano - piece.start_time_unix_nano)
        if len(same) > 1:
            events = {as_text(event): event for piece in same for event in piece.events}
            span.events = sorted(events.values(), key=lambda event: event.time_unix_nano)
        yield span


def _add_calls(transcript: Transcript, calls: Iterable[ToolCall]) -> None:
    """A call that the transcript has already gets its result from here. A new one goes before the final answer."""
    unmatched, messages = transcript.calls, transcript.messages
    for call in calls:
        named = [index for index, known in enumerate(unmatched) if known.name == call.name]
        same = (
            index for index in named if unmatched[index].id == call.id or unmatched[index].arguments == call.arguments
        )
        nameless = (index for index in reversed(named) if not (call.id and unmatched[index].id))
        if (index := next(chain(same, nameless), None)) is not None:
            known = unmatched.pop(index)
            known.result, known.failed = known.result or call.result, known.failed or call.failed
        else:
            is_answered = bool(messages) and messages[-1].role == "assistant" and not messages[-1].calls
            messages.insert(len(messages) - is_answered, Message("assistant", "", [call]))


def _asked_in(span: TraceSpan) -> str | None:
    return _last_said(conventions.input_messages(span), "user") or _text_in(conventions.input_of(span), QUESTION_KEYS)


def _last_said(messages: list[Any], role: str) -> str | None:
    with suppress(UnreadableMessages):
        said = (message.text for message in reversed(read_messages(messages).messages) if message.role == role)
        return next(filter(None, said), None)
    return None


def _text_in(value: Any, keys: tuple[str, ...]) -> str | None:
    """A function's one text, or the one under a telling key, at any depth of `inputs`, `kwargs` and the like."""
    if isinstance(value, list) and len(value) == 1:
        return _text_in(value[0], keys)
    if not isinstance(value, dict):
        return value if isinstance(value, str) else None
    candidates = [value[key] for key in (*keys, "inputs", "outputs", "kwargs", "args") if key in value]
    texts = [item for item in value.values() if isinstance(item, str)] if len(value) == 1 else []
    return next(filter(None, (_text_in(item, keys) for item in (*candidates, *texts))), None)
