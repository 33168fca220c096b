"""Keeps the spans that applications send, in the ecosystem's traffic folder."""

import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from eco_eval.errors import BadInput, StoreError
from eco_eval.files.location import is_s3
from eco_eval.monitoring.traffic.traces.spans import TraceSpan
from eco_eval.secrets import redactor
from eco_eval.spec.ecosystem import Ecosystem

TRACES_REMEMBERED = 100_000
FILE_BYTES = 64 * 2**20


class Inbox:
    """Appends to a file for each hour. A trace arrives in pieces, and all of them go to the file that has the first."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._file_of_trace: dict[tuple[Path, str], Path] = {}
        self._writer = os.urandom(4).hex()

    def keep(self, ecosystem: Ecosystem, spans: Sequence[TraceSpan]) -> None:
        """Spans are kept as they came, since scorers must see what users saw. Only secrets are struck out."""
        folder, strike_out, lines = _folder_of(ecosystem), redactor(), dict[Path, list[str]]()
        with self._turn:
            current = self._current_file(folder)
            for span in spans:
                path = self._file_of_trace.setdefault((folder, span.trace_id), current)
                lines.setdefault(path, []).append(strike_out(msgspec.json.encode(span).decode()) + "\n")
            if len(self._file_of_trace) > 2 * TRACES_REMEMBERED:
                self._file_of_trace = dict(list(self._file_of_trace.items())[-TRACES_REMEMBERED:])
            try:
                for path, texts in lines.items():
                    folder.mkdir(parents=True, exist_ok=True)
                    with path.open("a", encoding="utf-8") as file:
                        file.write("".join(texts))
            except OSError as error:
                # Nothing may follow a line that was cut short.
                self._writer, self._file_of_trace = os.urandom(4).hex(), {}
                raise StoreError(f"Cannot write to {folder}: {error.strerror}.") from error

    def _current_file(self, folder: Path) -> Path:
        while True:
            path = folder / f"{time.strftime('%Y-%m-%dT%H', time.gmtime())}-spans-{self._writer}.jsonl"
            if not path.exists() or path.stat().st_size < FILE_BYTES:
                return path
            self._writer = os.urandom(4).hex()


def _folder_of(ecosystem: Ecosystem) -> Path:
    if not (settings := ecosystem.config.monitoring):
        raise BadInput(f"{ecosystem.name} is not monitored. Add `monitoring: {{traffic: traffic/}}` to its config.")
    if is_s3(location := ecosystem.locate(settings.traffic)) or Path(location).is_file():
        raise BadInput(
            f"Traces are received only into a local folder, and {ecosystem.name}'s traffic is at {location}. "
            "Name a folder in monitoring.traffic, or have a collector write the traces there."
        )
    return Path(location)
