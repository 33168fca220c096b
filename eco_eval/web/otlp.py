"""OTLP's requests and replies, over HTTP and gRPC. The protobuf classes are imported when first needed."""

import asyncio
import json
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from uvicorn.protocols.http.auto import AutoHTTPProtocol

from eco_eval.monitoring.traffic.traces.receiver import Receiver, Refusal
from eco_eval.monitoring.traffic.traces.spans import MALFORMED, spans_in

Signal = Literal["traces", "logs", "metrics"]
JSON, PROTOBUF = "application/json", "application/x-protobuf"
MAX_OTLP_BYTES = 32 * 2**20

SERVICES: dict[Signal, str] = {
    "traces": "trace.v1.TraceService",
    "logs": "logs.v1.LogsService",
    "metrics": "metrics.v1.MetricsService",
}
CODES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 413: "INVALID_ARGUMENT", 503: "UNAVAILABLE"}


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


class GrpcDoor:
    """Takes OTLP over gRPC on the web app's own port, so that one endpoint suits every exporter.

    uvicorn does not speak HTTP/2. A connection that begins with it is passed to a gRPC server on loopback, which
    starts with the first one. `is_allowed` is given a request's Authorization header.
    """

    def __init__(self, receiver: Receiver, is_allowed: Callable[[str], bool]) -> None:
        self._receiver, self._is_allowed = receiver, is_allowed
        self._server: Any = None
        self._port = 0

    def protocol(self) -> type[asyncio.Protocol]:
        """For uvicorn's `http` setting."""
        tunnel = self._tunnel

        class ByFirstBytes(asyncio.Protocol):
            def __init__(self, **settings: Any) -> None:
                self._settings = settings

            def connection_made(self, transport: asyncio.BaseTransport) -> None:
                self._transport = transport

            def data_received(self, data: bytes) -> None:
                protocol: asyncio.Protocol
                if data.startswith(b"PRI "):
                    self._reader = asyncio.StreamReader()
                    protocol = asyncio.StreamReaderProtocol(self._reader, tunnel)
                else:
                    protocol = AutoHTTPProtocol(**self._settings)
                self._transport.set_protocol(protocol)
                protocol.connection_made(self._transport)
                protocol.data_received(data)

        return ByFirstBytes

    def close(self) -> None:
        if self._server:
            self._server.stop(grace=2).wait()

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._port = self._port or self._start()
        with suppress(asyncio.CancelledError):
            inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(_copy(reader, inner_writer), _copy(inner_reader, writer))

    def _start(self) -> int:
        import grpc

        handlers = [
            grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{service}",
                {"Export": grpc.unary_unary_rpc_method_handler(partial(self._export, signal))},
            )
            for signal, service in SERVICES.items()
        ]
        # A request a little over our limit is let in, so that it is counted when it is refused.
        options = [("grpc.max_receive_message_length", 4 * MAX_OTLP_BYTES)]
        self._server = grpc.server(ThreadPoolExecutor(4), handlers, options=options)
        port: int = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()
        return port

    def _export(self, signal: Signal, body: bytes, context: Any) -> bytes:
        import grpc

        if not self._is_allowed(dict(context.invocation_metadata()).get("authorization", "")):
            reply = refuse(self._receiver, 401, "Send the token, as `Authorization: Bearer TOKEN`.")
        else:
            reply = export(self._receiver, signal, body, PROTOBUF)
        if reply.status != 200:
            context.abort(grpc.StatusCode[CODES[reply.status]], reply.message)
        return reply.body(PROTOBUF, signal)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()
