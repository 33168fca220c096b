"""Takes OTLP over gRPC on the web app's own port, so that one endpoint suits every exporter.

uvicorn does not speak HTTP/2. A connection that begins with it is passed on to a gRPC server on loopback.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol

from eco_eval.monitoring.traffic.traces.receiver import Receiver
from eco_eval.web import otlp
from eco_eval.web.guards import bears

SERVICES: dict[otlp.Signal, str] = {
    "traces": "trace.v1.TraceService",
    "logs": "logs.v1.LogsService",
    "metrics": "metrics.v1.MetricsService",
}
CODES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 413: "INVALID_ARGUMENT", 503: "UNAVAILABLE"}


class GrpcDoor:
    """Its server starts with the first gRPC connection."""

    def __init__(self, receiver: Receiver, token: str | None) -> None:
        self._receiver, self._token = receiver, token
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
        options = [("grpc.max_receive_message_length", 4 * otlp.MAX_OTLP_BYTES)]
        self._server = grpc.server(ThreadPoolExecutor(4), handlers, options=options)
        port: int = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()
        return port

    def _export(self, signal: otlp.Signal, body: bytes, context: Any) -> bytes:
        import grpc

        if self._token and not bears(dict(context.invocation_metadata()).get("authorization", ""), self._token):
            reply = otlp.refuse(self._receiver, 401, "Send the token, as `Authorization: Bearer TOKEN`.")
        else:
            reply = otlp.export(self._receiver, signal, body, otlp.PROTOBUF)
        if reply.status != 200:
            context.abort(grpc.StatusCode[CODES[reply.status]], reply.message)
        return reply.body(otlp.PROTOBUF, signal)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
    writer.close()
