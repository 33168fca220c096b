"""Splits a stream of server-sent events, or of JSON lines, into its events."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.files.json_value import parse_json
from eco_eval.providers.failures import excerpt
from eco_eval.targets.reply import Received

DONE = "[DONE]"
JSON_LINES = re.compile(r"ndjson|jsonl|json-lines|stream\+json")
# Services often stream without saying so in the content type.
LOOKS_LIKE_EVENTS = re.compile(rb"\s*((event|id|retry|):[^\r\n]*[\r\n]+)*data:[^\r\n]*\r?\n\r?\n")
LOOKS_LIKE_LINES = re.compile(rb"\s*\{.*\}\r?\n\s*\{")
JSON_START = re.compile(r'\s*(\{\s*["}]|"|\[\s*["{\]])')
"""Other data, such as `30` or `[1]`, is a piece of text."""
OBJECT_START = re.compile(r'\s*\{\s*"\w+"\s*:.')


class StreamEvent(msgspec.Struct):
    """One event of a streamed reply."""

    name: str
    data: Any
    """A JSON object, a list or a text."""
    seconds: float
    """From the request to its arrival."""

    @property
    def fields(self) -> dict[str, Any]:
        """The data as an object. An event `sources` that holds a list has the one field `sources`."""
        if isinstance(self.data, dict):
            return self.data
        return {self.name: self.data} if isinstance(self.data, list) else {}

    @property
    def kind(self) -> str:
        """What the service calls this sort of event, in its data or else in its name."""
        names = (self.fields.get("type"), self.fields.get("event"), self.name)
        return next(name for name in names if isinstance(name, str))


def read_events(received: Received) -> list[StreamEvent] | None:
    """None if the reply is not a stream."""
    content = received.content
    if received.content_type.startswith("text/event-stream") or LOOKS_LIKE_EVENTS.match(content):
        return list(_server_sent(received))
    if JSON_LINES.search(received.content_type) or LOOKS_LIKE_LINES.match(content):
        return list(_json_lines(received))
    return None


def _server_sent(received: Received) -> Iterator[StreamEvent]:
    import httpx2

    seconds, is_over = 0.0, False

    def replay() -> Iterator[bytes]:
        nonlocal seconds, is_over
        for seconds, piece in received.pieces:  # noqa: B007
            yield piece
        # The standard drops a last event that no blank line ends, which would leave a partial answer unseen.
        is_over = not re.search(rb"[\r\n]\Z", received.content)
        yield b"\n\n"

    headers = {"content-type": "text/event-stream; charset=utf-8-sig"}
    response = httpx2.Response(200, headers=headers, content=replay(), request=httpx2.Request("GET", "/"))
    for event in httpx2.EventSource(response, max_event_size=None):
        data = _parsed(event.data)
        if is_over and data == event.data != DONE:
            raise CallFailed(f"the stream ends in the middle of an event: {excerpt(event.data)!r}")
        yield StreamEvent(event.event or "message", data, seconds)


def _parsed(data: str) -> Any:
    try:
        return parse_json(data.encode()) if JSON_START.match(data) else data
    except ValueError:
        if OBJECT_START.match(data):
            raise CallFailed(f"an event of the stream is not JSON: {excerpt(data)!r}") from None
        return data


def _json_lines(received: Received) -> Iterator[StreamEvent]:
    unfinished: list[bytes] = []
    last_arrival = received.pieces[-1][0] if received.pieces else 0.0
    for seconds, piece in [*received.pieces, (last_arrival, b"\n")]:
        *ends, rest = piece.split(b"\n")
        for end in ends:
            line, unfinished = b"".join([*unfinished, end]).removeprefix(b"\xef\xbb\xbf").strip(), []
            if line:
                yield StreamEvent("message", _parsed_line(line), seconds)
        unfinished.append(rest)


def _parsed_line(line: bytes) -> Any:
    try:
        return DONE if line == DONE.encode() else parse_json(line)
    except ValueError:
        raise CallFailed(f"a line of the stream is not JSON: {excerpt(line.decode(errors='replace'))!r}") from None
