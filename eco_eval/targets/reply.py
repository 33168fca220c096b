"""A remote target's reply: its body, read within limits, and the paths to the output's fields in it."""

import re
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from eco_eval.errors import CallFailed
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
