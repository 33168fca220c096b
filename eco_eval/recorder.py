"""Writes traffic records from inside an application. It imports nothing heavy, and never raises into a request."""

import logging
import os
import time
from datetime import UTC, datetime
from typing import Any

import msgspec

from eco_eval.monitoring.masking import without_keys

_log = logging.getLogger(__name__)


class Recorder:
    """Appends JSON lines to a local folder, a file for each process and hour. Threads and forks may share one.

    Nothing is buffered, so there is nothing to close and a killed process loses nothing.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = os.path.abspath(folder)
        self.dropped = 0
        """How many records could not be written."""
        self._writer = os.urandom(4).hex()

    def record(self, query: str, **fields: Any) -> str | None:
        """Keep one request, with any of `answer`, `contexts`, `latency`, `cost`, `error`, `release` and so on.

        Secrets are struck out. Gives the record's id, or None if it was dropped.
        """
        try:
            record = {"id": os.urandom(16).hex(), "timestamp": datetime.now(UTC), "query": query}
            record |= {name: value for name, value in fields.items() if value is not None}
            self._append(_without_secrets(record) + b"\n")
            return str(record["id"])
        except Exception as error:
            self.dropped += 1
            if self.dropped.bit_count() == 1:  # the 1st, 2nd, 4th, 8th: a full disk must not flood the log
                _log.warning("%d traffic records dropped, the last for %r", self.dropped, error)
            return None

    def _append(self, line: bytes) -> None:
        path = f"{self.folder}/{time.strftime('%Y-%m-%dT%H', time.gmtime())}-{self._writer}-{os.getpid()}.jsonl"
        if not os.path.exists(path):
            os.makedirs(self.folder, exist_ok=True)
        with open(path, "ab", buffering=0) as file:
            if file.write(line) != len(line):
                self._writer = os.urandom(4).hex()  # nothing may follow a line that was cut short
                raise OSError("the disk took only part of the record")


def _without_secrets(record: dict[str, Any]) -> bytes:
    """Fields without text are left alone, since a vector's digits may spell a password by chance."""
    encode = msgspec.json.Encoder(enc_hook=_as_plain).encode
    fields = {name: encode(value) for name, value in record.items()}
    texts = encode({name: msgspec.Raw(value) for name, value in fields.items() if b'"' in value})
    struck_out = msgspec.json.decode(without_keys(texts.decode()), type=dict[str, msgspec.Raw])
    return encode(struck_out | {name: msgspec.Raw(value) for name, value in fields.items() if b'"' not in value})


def _as_plain(value: Any) -> Any:
    """Arrays, pydantic models and whatever else JSON lacks."""
    for method in ("tolist", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)
