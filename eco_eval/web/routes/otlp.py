"""Receives traces as OTLP over HTTP, so that an application needs only OTEL_EXPORTER_OTLP_ENDPOINT."""

import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from eco_eval.files.json_value import parse_json
from eco_eval.monitoring.traffic.traces.inbox import Inbox
from eco_eval.monitoring.traffic.traces.spans import MALFORMED, TraceSpan, spans_in
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.web.guards import MAX_OTLP_BYTES
from eco_eval.web.workspace import Chosen, Served, Workspace

Signal = Literal["traces", "logs", "metrics"]
JSON, PROTOBUF = "application/json", "application/x-protobuf"

router = APIRouter()
_inbox = Inbox()


async def _body(request: Request) -> bytes:
    return await request.body()


def _spans(request: Request, signal: Signal, body: Annotated[bytes, Depends(_body)]) -> list[TraceSpan]:
    """Logs may hold a span's messages. Metrics are accepted and dropped, since the same variable sends them here."""
    if _media_type(request) not in (JSON, PROTOBUF):
        raise HTTPException(415, f"Send OTLP as {PROTOBUF} or {JSON}.")
    if signal == "metrics":
        return []
    try:
        content = _inflated(body, request.headers.get("content-encoding", "identity").lower())
        return list(spans_in(parse_json(content) if _media_type(request) == JSON else _from_protobuf(content, signal)))
    except (*MALFORMED, zlib.error) as error:
        raise HTTPException(400, f"The body is not an OTLP export of {signal} ({type(error).__name__}).") from None


Spans = Annotated[list[TraceSpan], Depends(_spans)]


@router.post("/v1/{signal}")
def receive_by_service(request: Request, workspace: Served, spans: Spans) -> Response:
    for ecosystem, own in _by_ecosystem(workspace, spans):
        _inbox.keep(ecosystem, own)
    return _accepted(request)


@router.post("/api/ecosystems/{id}/v1/{signal}")
def receive(request: Request, ecosystem: Chosen, spans: Spans) -> Response:
    _inbox.keep(ecosystem, spans)
    return _accepted(request)


def _by_ecosystem(workspace: Workspace, spans: Sequence[TraceSpan]) -> list[tuple[Ecosystem, list[TraceSpan]]]:
    """A span goes to the ecosystem that its service is named after, or else to the only one that is monitored."""
    found = dict(workspace.ecosystems())
    # One whose config is broken for the moment may be monitored too, and its traces must not go to another.
    candidates = [id for id, each in found.items() if not isinstance(each, Ecosystem) or each.config.monitoring]
    routed: dict[str, list[TraceSpan]] = {}
    for span in spans:
        service = str(span.attributes.get("service.name"))
        if service not in found and len(candidates) != 1:
            raise HTTPException(
                404,
                "It is not clear which ecosystem these traces belong to. Add /api/ecosystems/NAME to the endpoint, or "
                f"set OTEL_SERVICE_NAME to one that is monitored: {', '.join(candidates) or 'none is'}.",
            )
        routed.setdefault(service if service in found else candidates[0], []).append(span)
    return [(_loaded(found[id]), own) for id, own in routed.items()]


def _loaded(found: Ecosystem | Exception) -> Ecosystem:
    if isinstance(found, Exception):
        raise found
    return found


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _inflated(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if encoding not in ("gzip", "deflate"):
        raise HTTPException(415, "Compress OTLP with gzip, or not at all.")
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    if len(content := stream.decompress(body, MAX_OTLP_BYTES + 1)) > MAX_OTLP_BYTES:
        raise HTTPException(413, f"Unpacked, the request is over the limit of {MAX_OTLP_BYTES // 2**20} MiB.")
    if not stream.eof:
        raise ValueError("the body is cut short")
    return content


def _from_protobuf(content: bytes, signal: Signal) -> Any:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        return MessageToDict(
            (ExportLogsServiceRequest if signal == "logs" else ExportTraceServiceRequest).FromString(content)
        )
    except DecodeError as error:
        raise ValueError(str(error)) from None


def _accepted(request: Request) -> Response:
    """An empty reply in the request's own encoding means that all was taken."""
    return Response(b"{}" if _media_type(request) == JSON else b"", media_type=_media_type(request))
