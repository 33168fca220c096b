"""OpenTelemetry GenAI spans, exported as OTLP JSON, as one row for each trace."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from eco_eval.files.documents import Numbered, Reject

MARK = b'"resourceSpans"'
WHOLE_REQUEST = ("invoke_agent", "invoke_workflow")


class _Span(NamedTuple):
    line: int
    start: int
    end: int
    attributes: dict[str, Any]

    @property
    def is_whole_request(self) -> bool:
        return self.attributes.get("gen_ai.operation.name") in WHOLE_REQUEST


def trace_rows(exports: Numbered, reject: Reject) -> Numbered:
    """Every attribute of the trace is in its row too, for the field mapping. Traces with no GenAI span are left out."""
    traces: dict[str, list[_Span]] = {}
    for line, export in exports:
        try:
            for trace, span in list(_spans(line, export)):
                traces.setdefault(trace, []).append(span)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            reject(line, f"not an OTLP export of spans ({type(error).__name__}: {error}).")
    for trace, spans in traces.items():
        if any(name.startswith("gen_ai.") for span in spans for name in span.attributes):
            yield spans[0].line, _row(trace, sorted(spans, key=lambda span: span.start))


def _spans(line: int, export: Any) -> Iterator[tuple[str, _Span]]:
    for resource in export["resourceSpans"]:
        shared = _pairs(resource.get("resource", {}).get("attributes", []))
        for scope in resource.get("scopeSpans", []):
            for span in scope.get("spans", []):
                start, attributes = int(span["startTimeUnixNano"]), shared | _pairs(span.get("attributes", []))
                yield str(span["traceId"]), _Span(line, start, int(span.get("endTimeUnixNano", start)), attributes)


def _pairs(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value", {})) for pair in pairs}


def _value(wrapped: dict[str, Any]) -> Any:
    match wrapped:
        case {"arrayValue": array}:
            return [_value(item) for item in array.get("values", [])]
        case {"kvlistValue": mapping}:
            return _pairs(mapping.get("values", []))
        case {"intValue": number}:
            return int(number)
    return next(iter(wrapped.values()), None)


def _row(trace: str, spans: list[_Span]) -> dict[str, Any]:
    attributes = {name: value for span in reversed(spans) for name, value in span.attributes.items()}
    # A chat span's user message may be a whole prompt with passages in it, so it is the last resort.
    queries = [
        *(_said(span, "input", "user") for span in spans if span.is_whole_request),
        attributes.get("gen_ai.retrieval.query.text"),
        *(_said(span, "input", "user") for span in spans),
    ]
    answers = (_said(span, "output", "assistant") for span in sorted(spans, key=lambda span: -span.end))
    return attributes | {
        "id": trace,
        "timestamp": spans[0].start,
        "query": next(filter(None, queries), None),
        "answer": next(filter(None, answers), None),
        "contexts": _objects(attributes.get("gen_ai.retrieval.documents")) or attributes.get("contexts"),
    }


def _said(span: _Span, direction: str, role: str) -> str | None:
    """The text of this role's last message."""
    for message in reversed(_objects(span.attributes.get(f"gen_ai.{direction}.messages"))):
        texts = [str(part.get("content", "")) for part in _objects(message.get("parts")) if part.get("type") == "text"]
        if texts and message.get("role") == role:
            return "\n".join(texts)
    return None


def _objects(value: Any) -> list[dict[str, Any]]:
    """The conventions allow a list, or its JSON as a string."""
    if isinstance(value, str):
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
