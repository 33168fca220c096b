"""Keeps the spans that applications send, in one ecosystem's traffic folder."""

import json
import os
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
from filelock import FileLock

from eco_eval.errors import StoreError
from eco_eval.monitoring.masking import without_keys
from eco_eval.monitoring.traffic.traces.spans import TraceSpan

TRACES_REMEMBERED = 200_000
FILES_REMEMBERED = 6
FILE_BYTES = 64 * 2**20
_OWN_FILE = re.compile(r"\d{4}-\d\d-\d\dT\d\d-spans-\w+\.jsonl")
_TRACE_ID = re.compile(rb'^\{"trace_id":"(\w+)"', re.MULTILINE)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=msgspec.to_builtins).encode


class Inbox:
    """Appends to a file for each hour. A trace arrives in pieces, and all of them go to the file that has the first.

    The files themselves say which that is, so it holds across a restart, and between receivers that share the folder.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._turn = folder, threading.Lock()
        self._file_of_trace: dict[str, str] = {}
        self._bytes_read: dict[str, int] = {}

    def has(self, trace_id: str) -> bool:
        return trace_id in self._file_of_trace

    def keep(self, spans: Sequence[TraceSpan]) -> None:
        """Spans are kept as they came, since scorers must see what users saw. Only secrets are struck out."""
        # A text that an exporter cut short may end in half a character.
        lines = without_keys("".join(_to_json(span) + "\n" for span in spans)).encode(errors="replace").splitlines(True)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._turn, FileLock(self._folder / ".receiver.lock"):
                current, by_file = self._catch_up(), dict[str, list[bytes]]()
                for span, line in zip(spans, lines, strict=True):
                    by_file.setdefault(self._file_of_trace.setdefault(span.trace_id, current), []).append(line)
                for name, own in by_file.items():
                    with (self._folder / name).open("ab") as file:
                        file.write(b"".join(own))
                    self._bytes_read[name] = (self._folder / name).stat().st_size
        except OSError as error:
            raise StoreError(f"Cannot write to {self._folder}: {error.strerror}.") from error

    def _catch_up(self) -> str:
        """Read what others wrote to the newest files, and give the name of the file for new traces."""
        names = sorted(filter(_OWN_FILE.fullmatch, os.listdir(self._folder)))[-FILES_REMEMBERED:]
        sizes = {name: self._read_on(name) for name in names}
        if len(self._file_of_trace) > 2 * TRACES_REMEMBERED:
            self._file_of_trace = dict(list(self._file_of_trace.items())[-TRACES_REMEMBERED:])
        hour = time.strftime("%Y-%m-%dT%H", time.gmtime())
        if names and names[-1].startswith(hour) and sizes[names[-1]] < FILE_BYTES:
            return names[-1]
        return f"{hour}-spans-{time.time_ns():x}.jsonl"

    def _read_on(self, name: str) -> int:
        path = self._folder / name
        if (size := path.stat().st_size) != (start := min(self._bytes_read.get(name, 0), size)):
            with path.open("r+b") as file:
                file.seek(start)
                new = file.read()
                # A line that a crash cut short was never acknowledged, so its exporter sends it again.
                if (whole := start + new.rfind(b"\n") + 1) < size:
                    size = file.truncate(whole)
            for found in _TRACE_ID.finditer(new):
                self._file_of_trace.setdefault(found[1].decode(), name)
        self._bytes_read[name] = size
        return size
