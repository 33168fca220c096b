"""An HTTP server on loopback: the `serve` fixture starts one for a handler."""

import json
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pytest


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


@dataclass
class Response:
    """`body` is JSON, bytes, or an iterator of bytes to stream. A status of 0 hangs up."""

    body: Any = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Server(ThreadingHTTPServer):
    """`handler(request)` gives a `Response`, or the JSON for one. Every request is kept in `requests`."""

    request_queue_size = 256

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.handler, self.requests = handler, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append(request := Request(self.command, self.path, self.headers, content))
        response = self.server.handler(request)
        response = response if isinstance(response, Response) else Response(response)
        body, streamed = response.body, hasattr(response.body, "__next__")
        self.close_connection = streamed or not response.status
        if not response.status:
            return
        body = body if streamed or isinstance(body, bytes) else json.dumps(body).encode()
        length = {"Connection": "close"} if streamed else {"Content-Length": str(len(body))}
        self.send_response(response.status)
        for name, value in ({"Content-Type": "application/json"} | length | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(body if streamed else [body])

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda handler: servers.enter_context(Server(handler))
