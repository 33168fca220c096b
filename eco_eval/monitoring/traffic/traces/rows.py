"""Joins the spans of each trace into one row, with the same `messages` that a target would give."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from eco_eval.files.documents import Numbered, Reject
from eco_eval.files.lookup import as_text
from eco_eval.monitoring.traffic.record import TraceRow
from eco_eval.monitoring.traffic.traces import conventions
from eco_eval.monitoring.traffic.traces.spans import MALFORMED, TraceSpan, spans_in
from eco_eval.transcript import Message, ToolCall, Transcript, skim_messages

QUESTION_KEYS = ("query", "question", "input", "prompt", "message", "text")
ANSWER_KEYS = ("answer", "output", "result", "response", "content", "text")
MOST_WORDS_IN_A_LABEL = 3
NO_MODEL_SPANS = (
    "none of its {} traces has a span of a model, an agent or a retriever. Instrument the model's client with "
    "OpenTelemetry's GenAI conventions, OpenInference, MLflow or Vercel's AI SDK."
)


def trace_rows(exports: Numbered, reject: Reject) -> Numbered:
    """One row for each trace of a model, agent or retriever. Other traces, such as health checks, are left out."""
    traces: dict[str, tuple[int, list[TraceSpan]]] = {}
    for line, export in exports:
        try:
            for span in list(spans_in(export, partial(reject, line))):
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
        self._by_id = {span.span_id: span for span in self.spans if span.span_id}
        work = [(conventions.work_of(span), span) for span in self.spans]
        self.models, self.tools, self.retrievals, self.requests, self.guards = (
            [span for done, span in work if done == wanted]
            for wanted in ("model", "tool", "retrieval", "request", "guard")
        )

    def row(self) -> TraceRow:
        """Every attribute is in the row too, for `monitoring.fields`, as are the outermost function's values."""
        outermost, replies = self.spans[0], self._replies()
        answering, requests = self._answering(replies), self._outside(self.requests, self.guards + self.tools)[:1]
        transcript = self._transcript(answering, replies)
        whole = [read(span) for span in requests for read in (conventions.input_of, conventions.output_of)]
        row = TraceRow(pair for value in whole if isinstance(value, dict) for pair in value.items())
        for span in reversed(self.spans):
            row.update(span.attributes)
        costs = self._outermost(self.models, conventions.cost_of)
        found = {
            "id": outermost.trace_id,
            "timestamp": outermost.start_time_unix_nano,
            "query": next(filter(None, self._queries(requests, answering)), None),
            "answer": next(filter(None, _answers(requests)), None) or transcript.answer,
            "contexts": list(
                chain.from_iterable(self._outermost(self.spans, lambda span: conventions.documents(span) or None))
            ),
            "messages": transcript.as_chat_messages(),
            "latency": (max(span.end_time_unix_nano for span in self.spans) - outermost.start_time_unix_nano) / 1e9,
            "cost": sum(costs) if costs else None,
            "error": outermost.error,
        }
        row.update((name, value) for name, value in found.items() if value or value == 0)
        return row

    def _queries(self, requests: list[TraceSpan], answering: list[TraceSpan]) -> Iterator[str | None]:
        """A model's user message may be a whole prompt with passages in it, so it is the last resort."""
        yield from map(_asked_in, requests)
        for span in self.spans:
            yield as_text(span.attributes.get("gen_ai.retrieval.query.text"))
        yield from map(_asked_in, (*self.retrievals, *answering, *self.models))

    def _replies(self) -> list[tuple[TraceSpan, Transcript]]:
        """What each call of a model gave. Where a framework and a client both trace it, the inner one counts."""
        replies = [(span, skim_messages(conventions.output_messages(span))) for span in self.models]
        wrappers = {above for span, reply in replies if reply.messages for above in self._above(span)}
        return [(span, reply) for span, reply in replies if span.span_id not in wrappers]

    def _answering(self, replies: list[tuple[TraceSpan, Transcript]]) -> list[TraceSpan]:
        """The model's spans, without those that only checked a question or an answer.

        A guard that no span declares is known by its label, such as SAFE, where another call gave a whole answer.
        """
        unguarded = {id(span) for span in self._outside(self.models, self.guards)}
        own = [(span, reply) for span, reply in replies if id(span) in unguarded]
        looked_up = max((span.end_time_unix_nano for span in self.retrievals + self.tools), default=0)
        answers = (reply for span, reply in own if span.end_time_unix_nano >= looked_up and not reply.calls)
        has_answer = any(reply.answer and not _is_label(reply) for reply in answers)
        return [span for span, reply in own if not (has_answer and _is_label(reply))]

    def _transcript(self, answering: list[TraceSpan], replies: list[tuple[TraceSpan, Transcript]]) -> Transcript:
        """The model's last call has seen the whole conversation. Other spans add the tool calls that it lacks."""
        by_end = sorted(answering, key=lambda span: -span.end_time_unix_nano)
        transcript = skim_messages(next(filter(None, map(_exchange, (*by_end, *self.requests))), []))
        # Where the provider keeps the conversation, each call is sent only what is new.
        if transcript.unread and not (joined := skim_messages([*chain(*map(_exchange, answering))])).unread:
            transcript = joined
        _add_calls(transcript, (call for _, reply in replies for call in reply.calls))
        made = [(span, conventions.tool_call(span)) for span in self.tools]
        names = {span.span_id: call.name for span, call in made if span.span_id}
        _add_calls(transcript, (call for span, call in made if names.get(span.parent_span_id) != call.name))
        if transcript.messages and (unread := next(filter(None, (reply.unread for _, reply in replies)), "")):
            transcript.messages[-1].unread = transcript.unread or unread
        return transcript

    def _outermost(self, spans: list[TraceSpan], read: Callable[[TraceSpan], Any]) -> list[Any]:
        """What these spans report, without those inside another that reports it too."""
        values = {id(span): value for span in spans if (value := read(span)) is not None}
        telling = [span for span in spans if id(span) in values]
        return [values[id(span)] for span in self._outside(telling, telling)]

    def _outside(self, spans: list[TraceSpan], others: list[TraceSpan]) -> list[TraceSpan]:
        ids = {span.span_id for span in others}
        return [span for span in spans if not ids or ids.isdisjoint(self._above(span))]

    def _above(self, span: TraceSpan) -> set[str]:
        found: set[str] = set()
        while (parent := self._by_id.get(span.parent_span_id)) and parent.span_id not in found:
            found.add((span := parent).span_id)
        return found


def _exchange(span: TraceSpan) -> list[Any]:
    return conventions.input_messages(span) + conventions.output_messages(span)


def _is_label(reply: Transcript) -> bool:
    """A few words, not written as a sentence or a name is: `SAFE`, `unsafe S1` or `{"flagged": false}`."""
    words = re.findall(r"\w+", reply.answer)
    is_short = 0 < len(words) <= MOST_WORDS_IN_A_LABEL and words[0].isascii() and words[0][0].isalpha()
    return is_short and not reply.calls and (words[0].isupper() or words[0].islower())


def _answers(requests: list[TraceSpan]) -> Iterator[str | None]:
    """The application may have changed what the model said before it answered."""
    for span in requests:
        yield _last_said(conventions.output_messages(span), "assistant")
        yield _text_in(conventions.output_of(span), ANSWER_KEYS)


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
    said = (message.text for message in reversed(skim_messages(messages).messages) if message.role == role)
    return next(filter(None, said), None)


def _text_in(value: Any, keys: tuple[str, ...]) -> str | None:
    """A function's one text, or the one under a telling key, at any depth of `inputs`, `kwargs` and the like."""
    if isinstance(value, list) and len(value) == 1:
        return _text_in(value[0], keys)
    if not isinstance(value, dict):
        return value if isinstance(value, str) else None
    candidates = [value[key] for key in (*keys, "inputs", "outputs", "kwargs", "args") if key in value]
    texts = [item for item in value.values() if isinstance(item, str)] if len(value) == 1 else []
    return next(filter(None, (_text_in(item, keys) for item in (*candidates, *texts))), None)
