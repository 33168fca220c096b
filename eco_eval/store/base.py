"""What every store can do. Keys are `/`-separated; a prefix is a folder, written without the last slash."""

import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import msgspec

from eco_eval.errors import NotStored, StoreError
from eco_eval.store.upgrade import Upgrade, upgrader

FORMAT = 4
T = TypeVar("T")
Append = Callable[[bytes], None]


class _Envelope(msgspec.Struct):
    format: int
    record: msgspec.Raw = msgspec.Raw(b"null")


class Store(ABC):
    """Bytes by key, with versioned JSON records and append-only journals on top. Failures are `StoreError`s."""

    url: str

    @abstractmethod
    def read(self, key: str) -> bytes:
        """The content, or `NotStored`."""

    @abstractmethod
    def write(self, key: str, content: bytes) -> None:
        """Replace the content atomically."""

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def versions(self, prefix: str) -> dict[str, str]:
        """Every key under the prefix ("" for all), sorted, each with a tag that changes when its content does."""

    @abstractmethod
    def delete(self, key_or_prefix: str) -> None:
        """Remove a key, or all under a prefix. Nothing there is not an error."""

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[object]:
        """Keep every other holder out, on any machine that shares the store. The lock is freed if its holder dies."""

    @abstractmethod
    def _segment(self, key: str, header: bytes) -> AbstractContextManager[Append]:
        """A new file that any thread may add whole lines to, and that outlives a killed process."""

    def keys(self, prefix: str) -> list[str]:
        return list(self.versions(prefix))

    def save(self, key: str, record: object) -> None:
        """Write a record as JSON, with the format version."""
        self.write(key, msgspec.json.encode({"format": FORMAT, "record": record}))

    def load(self, key: str, kind: type[T]) -> T:
        """Read a record that must be there."""
        envelope = self._open_envelope(key, self.read(key))
        return self._decode(key, envelope.record, msgspec.json.Decoder(kind), upgrader(key, envelope.format))

    def find(self, key: str, kind: type[T]) -> T | None:
        """Read a record, or None if it was never written. An unreadable one is still an error."""
        try:
            return self.load(key, kind)
        except NotStored:
            return None

    def journal(self, prefix: str) -> AbstractContextManager[Append]:
        """Append JSON lines (each ending in a newline). Every writer has a file of its own, so none can collide."""
        header = msgspec.json.encode({"format": FORMAT}) + b"\n"
        return self._segment(f"{prefix}/{time.time_ns()}-{uuid.uuid4().hex[:8]}.jsonl", header)

    def replay(self, prefix: str, kind: type[T]) -> Iterator[T]:
        """The journal's records, oldest writer first. A last line that a crash cut short is left out."""
        decoder = msgspec.json.Decoder(kind)
        for key in self.keys(prefix):
            if lines := self.read(key).split(b"\n")[:-1]:
                upgrade = upgrader(key, self._open_envelope(key, lines[0]).format)
                for line in lines[1:]:
                    yield self._decode(key, line, decoder, upgrade)

    def _open_envelope(self, key: str, content: bytes) -> _Envelope:
        envelope = self._decode(key, content, msgspec.json.Decoder(_Envelope))
        if envelope.format > FORMAT:
            raise StoreError(
                f"{self.url}/{key} was written by a newer eco_eval (format {envelope.format}; "
                f"this one reads up to {FORMAT}). Upgrade eco_eval."
            )
        return envelope

    def _decode(self, key: str, content: Any, decoder: "msgspec.json.Decoder[T]", upgrade: Upgrade | None = None) -> T:
        try:
            return decoder.decode(msgspec.json.encode(upgrade(msgspec.json.decode(content))) if upgrade else content)
        except (msgspec.DecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError) as error:
            raise StoreError(f"{self.url}/{key} is corrupt ({error}). Restore it from a backup.") from error


def check_key(key: str) -> str:
    """Refuse a key that could leave the store."""
    if key and ("\\" in key or "\0" in key or {"", ".", ".."} & set(key.split("/"))):
        raise NotStored(f"{key!r} is not a key of the store")
    return key
