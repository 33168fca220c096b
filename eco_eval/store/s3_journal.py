"""An S3 object cannot be appended to, so a journal is written as numbered parts."""

import threading
from collections.abc import Callable

from eco_eval.errors import StoreError
from eco_eval.store.base import Append

FLUSH_SECONDS = 1.0
PART_BYTES = 8 * 2**20


class PartWriter:
    """Uploads the new lines every second, which is all that a killed process can lose."""

    def __init__(self, write: Callable[[str, bytes], None], key: str, header: bytes) -> None:
        self._write = write
        self._stem = key.removesuffix(".jsonl")
        self._header = header
        self._parts = 0
        self._pending = bytearray()
        self._failure: StoreError | None = None
        self._adding, self._uploading = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._flusher = threading.Thread(target=self._keep_flushing, daemon=True)

    def __enter__(self) -> Append:
        self._flusher.start()
        return self._append

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._closed.set()
        self._flusher.join()
        self._flush()
        if self._failure and failure is None:
            raise self._failure

    def _append(self, lines: bytes) -> None:
        with self._adding:
            if self._closed.is_set():
                raise StoreError(f"Cannot write {self._stem}: the journal is closed.")
            self._pending += lines
        if len(self._pending) > PART_BYTES:
            self._flush()
        if self._failure:
            raise self._failure

    def _keep_flushing(self) -> None:
        while not self._closed.wait(FLUSH_SECONDS) and not self._failure:
            self._flush()

    def _flush(self) -> None:
        with self._uploading:
            lines = bytes(self._pending)
            if not lines:
                return
            self._parts += 1
            try:
                self._write(f"{self._stem}.{self._parts:08}.jsonl", self._header + lines)
            except StoreError as error:
                # The lines stay pending, and go to the same part if closing gets another chance.
                self._failure, self._parts = error, self._parts - 1
                return
            with self._adding:
                del self._pending[: len(lines)]
