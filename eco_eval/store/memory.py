"""A store for work that keeps nothing, such as the smoke gate."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from eco_eval.errors import NotStored
from eco_eval.store.base import Append, Store


class MemoryStore(Store):
    """Keeps everything in memory. Only one piece of work uses it, so it needs no locks."""

    url = "memory"

    def __init__(self) -> None:
        self._chunks: dict[str, list[bytes]] = {}

    def read(self, key: str) -> bytes:
        if key not in self._chunks:
            raise NotStored(f"{key} does not exist")
        return b"".join(self._chunks[key])

    def write(self, key: str, content: bytes) -> None:
        self._chunks[key] = [content]

    def exists(self, key: str) -> bool:
        return key in self._chunks

    def versions(self, prefix: str) -> dict[str, str]:
        keys = sorted(key for key in self._chunks if not prefix or key.startswith(f"{prefix}/"))
        return {key: f"{id(self._chunks[key])}-{len(self._chunks[key])}" for key in keys}

    def delete(self, key_or_prefix: str) -> None:
        for key in [key_or_prefix, *self.keys(key_or_prefix)]:
            self._chunks.pop(key, None)

    def lock(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    @contextmanager
    def _segment(self, key: str, header: bytes) -> Iterator[Append]:
        self.write(key, header)
        yield self._chunks[key].append
