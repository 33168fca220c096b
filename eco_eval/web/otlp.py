"""OTLP's requests and replies, whichever way they travel. The protobuf classes are imported when first needed."""

import json
import zlib
from dataclasses import dataclass
from typing import Any, Literal

from eco_eval.monitoring.traffic.traces.receiver import Receiver, Refusal
from eco_eval.monitoring.traffic.traces.spans import MALFORMED, spans_in

Signal = Literal["traces", "logs", "metrics"]
JSON, PROTOBUF = "application/json", "application/x-protobuf"
MAX_OTLP_BYTES = 32 * 2**20


@dataclass
class Reply:
    """An HTTP status, and what was refused. Of these statuses, exporters try again only after 503."""

    status: int = 200
    message: str = ""
    rejected: int = 0

    def body(self, media_type: str, signal: str) -> bytes:
        """A failure is a `google.rpc.Status`. A success is empty, unless it is partial."""
        if media_type == JSON:
            count = {"rejectedLogRecords" if signal == "logs" else "rejectedSpans": str(self.rejected)}
            partial = {"partialSuccess": count | {"errorMessage": self.message}} if self.rejected else {}
            return json.dumps(partial if self.status == 200 else {"message": self.message}).encode()
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

        # On the wire, the reply for logs is the same as this one, and a `Status` has its message in the same field.
        found = traces.ExportTracePartialSuccess(rejected_spans=self.rejected, error_message=self.message)
        if self.status != 200:
            return traces.ExportTracePartialSuccess(error_message=self.message).SerializeToString()
        return traces.ExportTraceServiceResponse(partial_success=found if self.rejected else None).SerializeToString()


def export(
    receiver: Receiver, signal: Signal, body: bytes, media_type: str, encoding: str = "", named: str | None = None
) -> Reply:
    """Logs may hold a span's messages. Metrics are accepted and dropped, since the same variable sends them here."""
    if signal == "metrics":
        return Reply()
    if media_type not in (JSON, PROTOBUF) or encoding not in ("", "identity", "gzip", "deflate"):
        return refuse(receiver, 415, f"Send OTLP as {PROTOBUF} or {JSON}, plain or gzipped.", named)
    faults: list[str] = []
    try:
        if len(content := _inflated(body) if encoding in ("gzip", "deflate") else body) > MAX_OTLP_BYTES:
            return refuse(receiver, 413, f"Unpacked, the request is over {MAX_OTLP_BYTES // 2**20} MiB.", named)
        exported = json.loads(content or "{}") if media_type == JSON else _from_protobuf(content, signal)
        spans = list(spans_in(exported, faults.append))
    except (*MALFORMED, zlib.error) as error:
        return refuse(receiver, 400, f"The body is not an OTLP export of {signal} ({type(error).__name__}).", named)
    refusals = receiver.receive(spans, named)
    if faults:
        receiver.count(malformed := Refusal(len(faults), f"Part of the request is {faults[0]}"), named)
        refusals.append(malformed)
    message, rejected = " ".join(each.why for each in refusals), sum(each.spans for each in refusals)
    if any(each.is_passing for each in refusals):
        return Reply(503, message)  # those that were kept come again too, and count once
    if rejected and rejected == len(spans) + len(faults):
        return Reply(404 if spans else 400, message)
    return Reply(200, message, rejected)


def refuse(receiver: Receiver, status: int, why: str, named: str | None = None) -> Reply:
    """Refuse a whole request, unread."""
    receiver.count(Refusal(0, why), named)
    return Reply(status, why)


def _inflated(body: bytes) -> bytes:
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    if len(content := stream.decompress(body, MAX_OTLP_BYTES + 1)) <= MAX_OTLP_BYTES and not stream.eof:
        raise ValueError("the body is cut short")
    return content


def _from_protobuf(content: bytes, signal: Signal) -> Any:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    request = ExportLogsServiceRequest if signal == "logs" else ExportTraceServiceRequest
    try:
        return MessageToDict(request.FromString(content))
    except DecodeError as error:
        raise ValueError(str(error)) from None
