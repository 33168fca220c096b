"""A store in a local folder."""

import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eco_eval.errors import NotStored, StoreError
from eco_eval.store.base import Append, Store, check_key


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part. The file keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class LocalStore(Store):
    """Keeps each key as a file below `root`. Names that start with a dot are drafts and locks, and are never listed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.url = str(root)

    def read(self, key: str) -> bytes:
        with self._explained("read", key):
            try:
                return self._path(key).read_bytes()
            except FileNotFoundError:
                raise NotStored(f"{self._path(key)} does not exist") from None

    def write(self, key: str, content: bytes) -> None:
        with self._explained("write", key):
            write_atomically(self._path(key), content)

    def exists(self, key: str) -> bool:
        with self._explained("read", key):
            return self._path(key).is_file()

    def versions(self, prefix: str) -> dict[str, str]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        found = {}
        with self._explained("list", prefix):
            for root, folders, files in os.walk(self._path(prefix), onerror=fail):
                folders[:] = [name for name in folders if name[0] != "."]
                for path in (Path(root, name) for name in files if name[0] != "."):
                    status = path.stat()
                    found[path.relative_to(self.root).as_posix()] = f"{status.st_mtime_ns}-{status.st_size}"
        return dict(sorted(found.items()))

    def delete(self, key_or_prefix: str) -> None:
        path = self._path(key_or_prefix)
        with self._explained("delete", key_or_prefix):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        from filelock import FileLock

        lock = FileLock(self._path(f".locks/{name}.lock"))
        with self._explained("lock", name):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _segment(self, key: str, header: bytes) -> Iterator[Append]:
        self.write(key, header)
        with self._explained("write", key):
            file = self._path(key).open("ab", buffering=0)
        turn = threading.Lock()

        def append(lines: bytes) -> None:
            with turn:
                try:
                    while lines:
                        lines = lines[file.write(lines) :]
                except (OSError, ValueError) as error:
                    # Nothing may follow a line that was cut short.
                    file.close()
                    raise self._failure("write", key, error) from error

        with file:
            yield append

    def _path(self, key: str) -> Path:
        return self.root / check_key(key)

    @contextmanager
    def _explained(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(verb, key, error) from error

    def _failure(self, verb: str, key: str, error: Exception) -> StoreError:
        return StoreError(f"Cannot {verb} {self.root / key}: {getattr(error, 'strerror', None) or error}.")
