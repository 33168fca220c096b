"""Reads spans from OTLP's JSON, Tempo's, MLflow's traces, and what OpenTelemetry's console exporter prints."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from eco_eval.files.values import as_timestamp
from eco_eval.transcript.parts import snake_case

_TRACE_DATA = re.compile(
    rb'"resource(Spans|Logs|_spans|_logs)"|"start(TimeUnixNano|_time_unix_nano)"'
    rb'|^[^"]*"(batches"\s*:\s*\[|info"\s*:\s*\{\s*"(trace|request)_id"|name"[^{]*"context"\s*:\s*\{\s*"trace_id")'
)
_ERROR_CODES = (2, "2", "ERROR", "STATUS_CODE_ERROR")
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, RecursionError)
"""What `spans_in` raises for JSON that does not have the shape of trace data."""


class SpanEvent(msgspec.Struct, gc=False):
    """Something that happened during a span, such as a message or an exception."""

    name: str
    time_unix_nano: int
    attributes: dict[str, Any]


class TraceSpan(msgspec.Struct, gc=False, omit_defaults=True):
    """One span. A log record is a span with only its ids, its time and one event. `spans_in` reads this JSON too."""

    trace_id: str
    span_id: str
    start_time_unix_nano: int
    end_time_unix_nano: int
    parent_span_id: str = ""
    name: str = ""
    attributes: dict[str, Any] = {}
    """Its own, and its resource's."""
    events: list[SpanEvent] = []
    error: str | None = None


def is_trace_data(head: bytes) -> bool:
    """Whether a file that begins so holds spans rather than records."""
    return bool(_TRACE_DATA.search(head))


def spans_in(export: Any, reject: Callable[[str], None]) -> Iterator[TraceSpan]:
    """A span that is malformed is handed to `reject`, and costs none of the others."""
    for read, written, shared in _items(export):
        try:
            if span := read(written, shared):
                yield span
        except MALFORMED as error:
            fault = f"lacks {error}" if isinstance(error, KeyError) else f"is malformed: {error}"
            reject(f"not an export of spans (a span {fault}).")


def decoded(value: Any) -> Any:
    """Attributes cannot be nested, so libraries write objects as JSON text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value)
    return value


def _items(export: Any) -> Iterator[tuple[Callable[[Any, dict[str, Any]], TraceSpan | None], Any, dict[str, Any]]]:
    """Each span or log record, with the function that reads it, and its resource's attributes."""
    if isinstance(export, list):
        for item in export:
            yield from _items(item)
    elif "info" in export or "trace" in export:
        yield from _items(export["data"]["spans"] if "info" in export else export["trace"])
    elif export.keys() & {"traceId", "trace_id", "context"}:
        yield _span, export, _attributes(export.get("resource") or {})
    elif export and not export.keys() & {"resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs"}:
        raise KeyError("resourceSpans")
    else:
        for resource in _field(export, "resourceSpans") or export.get("batches") or ():
            shared = _attributes(resource.get("resource") or {})
            for scope in _field(resource, "scopeSpans") or _field(resource, "instrumentationLibrarySpans") or ():
                yield from ((_span, span, shared) for span in scope.get("spans") or ())
        for resource in _field(export, "resourceLogs") or ():
            shared = _attributes(resource.get("resource") or {})
            for scope in _field(resource, "scopeLogs") or ():
                yield from ((_log, record, shared) for record in _field(scope, "logRecords") or ())


def _span(span: dict[str, Any], shared: dict[str, Any]) -> TraceSpan:
    ids, status, attributes = span.get("context") or span, span.get("status") or {}, _attributes(span)
    if str(attributes.get("mlflow.traceRequestId")).startswith('"'):
        attributes = {name: _from_mlflow(value) for name, value in attributes.items()}
    start = _time(_field(span, "startTimeUnixNano") or span["start_time"])
    events = [
        SpanEvent(
            str(event["name"]), _time(_field(event, "timeUnixNano") or event.get("timestamp")), _attributes(event)
        )
        for event in span.get("events") or ()
    ]
    failed = status.get("code", status.get("status_code")) in _ERROR_CODES
    if not (trace_id := _id(_field(ids, "traceId"))).strip("0"):
        raise KeyError("traceId")
    return TraceSpan(
        trace_id,
        _id(_field(ids, "spanId")),
        start,
        _time(_field(span, "endTimeUnixNano") or span.get("end_time")) or start,
        _id(_field(span, "parentSpanId") or span.get("parent_id")),
        str(span.get("name") or ""),
        shared | attributes,
        events,
        str(status.get("message") or status.get("description") or "error") if failed else span.get("error"),
    )


def _log(record: dict[str, Any], shared: dict[str, Any]) -> TraceSpan | None:
    """OpenTelemetry's own instrumentation of OpenAI sends each message as a log record that names its span."""
    attributes, body = _attributes(record), _value(record.get("body") or {})
    name = str(_field(record, "eventName") or attributes.get("event.name"))
    if not (name.startswith("gen_ai.") and (trace := _field(record, "traceId"))):
        return None
    time = _time(_field(record, "timeUnixNano")) or _time(_field(record, "observedTimeUnixNano"))
    event = SpanEvent(name, time, attributes | (body if isinstance(body := decoded(body), dict) else {}))
    return TraceSpan(_id(trace), _id(_field(record, "spanId")), time, time, attributes=shared, events=[event])


def _field(item: dict[str, Any], name: str) -> Any:
    """Protobuf's JSON may spell a name either way."""
    return item[name] if name in item else item.get(snake_case(name))


def _id(written: Any) -> str:
    """OTLP writes ids in hex, and protobuf's own JSON in base64."""
    text = str(written or "")
    return b64decode(text).hex() if text.endswith("=") else text.lower().removeprefix("0x")


def _time(written: Any) -> int:
    if isinstance(written, str) and not written.isdigit():
        return int(as_timestamp(written).timestamp() * 1e6) * 1000
    return int(written or 0)


def _attributes(item: dict[str, Any]) -> dict[str, Any]:
    found = item.get("attributes") or {}
    return found if isinstance(found, dict) else _pairs(found)


def _pairs(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value") or {}) for pair in pairs}


def _value(wrapped: dict[str, Any]) -> Any:
    match wrapped:
        case {"arrayValue": array} | {"array_value": array}:
            return [_value(item) for item in array.get("values", [])]
        case {"kvlistValue": mapping} | {"kvlist_value": mapping}:
            return _pairs(mapping.get("values", []))
        case {"intValue": number} | {"int_value": number}:
            return int(number)
    return next(iter(wrapped.values()), None)


def _from_mlflow(value: Any) -> Any:
    """MLflow writes every attribute as JSON, even a text."""
    with suppress(msgspec.DecodeError, RecursionError, TypeError):
        return msgspec.json.decode(value)
    return value
