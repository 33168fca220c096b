"""A remote target's reply: its body, read within limits, the paths to its fields, and its events if it is a stream."""

import re
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.files.json_value import parse_json
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.providers.failures import TimedOut, excerpt

MAX_REPLY_BYTES = 16 * 2**20


class Received(msgspec.Struct):
    """A reply's body, in the pieces in which it came."""

    content_type: str
    pieces: list[tuple[float, bytes]]
    """Each with the seconds from the request to its arrival."""
    cookies: list[str] = []
    """Its Set-Cookie headers."""
    is_framed: bool = True
    """Whether HTTP marked its end. Without a length or chunks, a broken connection looks like the end."""

    @property
    def content(self) -> bytes:
        return b"".join(piece for _, piece in self.pieces).removeprefix(b"\xef\xbb\xbf")

    @property
    def shown(self) -> str:
        """Its start, for an error message."""
        return excerpt(self.content.decode(errors="replace"))


def receive(headers: Any, body: Iterator[bytes], started: float, timeout: float) -> Received:
    """Read the whole reply. One that breaks off is not tried again, since that would hide the target's failure."""
    is_framed = "content-length" in headers or "transfer-encoding" in headers
    received, size = Received(headers.get("content-type", "").lower(), [], is_framed=is_framed), 0
    try:
        for piece in body:
            # The socket's timeout is for each read, so a reply that trickles would never meet it.
            if (seconds := time.monotonic() - started) > timeout or (size := size + len(piece)) > MAX_REPLY_BYTES:
                break
            received.pieces.append((seconds, piece))
        else:
            return received
    except Exception as error:  # each client has errors of its own
        if time.monotonic() - started < timeout:
            raise CallFailed(f"the reply broke off ({excerpt(str(error))}) after: {received.shown!r}") from None
    if size > MAX_REPLY_BYTES:
        raise CallFailed(f"the reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB")
    raise TimedOut(timeout)


PASSED_ON = ("usage", "build")
"""A reply's own fields that are kept, whatever the paths say."""


def dotted(paths: Any) -> Any:
    """The paths in one spelling: JSONPath's `$.a[0].b` is `a.0.b`."""
    if isinstance(paths, dict) and paths:
        return {field: dotted(path) for field, path in paths.items()}
    if not isinstance(paths, str):
        raise ValueError("should map the output's fields to paths in the reply, like {answer: choices.0.text}")
    return re.sub(r"\[(-?\d+|\*)\]", r".\1", paths).removeprefix("$").removeprefix(".") or "*"


def pick(paths: Any, reply: Any) -> Any:
    """What is at a path, or at each path of a mapping. `MISSING` if nothing is."""
    if isinstance(paths, dict):
        found = {field: pick(path, reply) for field, path in paths.items()}
        return {field: value for field, value in found.items() if value is not MISSING} or MISSING
    before, star, after = f".{paths}".partition(".*.")
    if not star:
        return lookup(reply, paths)
    items = lookup(reply, before[1:] or "*")
    picked = [pick(after, item) for item in items] if isinstance(items, list) else [MISSING]
    return MISSING if MISSING in picked else picked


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
