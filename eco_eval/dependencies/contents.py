"""Hashes of files, kept between commands so that a large file that has not changed is never read again."""

import hashlib
import os
import stat
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from eco_eval.dependencies.source import FileFacts, read_source
from eco_eval.secrets import without_secrets
from eco_eval.store.digest import digest
from eco_eval.store.homes import home
from eco_eval.store.local import write_atomically

ABSENT = "absent"
UNREADABLE = "unreadable"
MOST_FILES = 50_000
Stamp = tuple[int, int, int, int]
"""Size, inode, and the times of modification and of change. No program can set the last one back."""


def stamp_of(path: str) -> Stamp | None:
    """None unless it is an ordinary file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns) if is_file else None


def is_env_file(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith(".env") or name.endswith(".env")


class Contents:
    """What is known of each file, for as long as its stamp stays the same."""

    def __init__(self, place: Path) -> None:
        self._place, self._learned = place, False
        self._known: dict[str, tuple[Stamp, FileFacts]] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._known = msgspec.msgpack.decode(place.read_bytes(), type=dict[str, tuple[Stamp, FileFacts]])

    def of(self, path: str) -> FileFacts:
        """Only a Python file has more than a digest."""
        if (stamp := stamp_of(path)) is None:
            return FileFacts(ABSENT)
        if (known := self._known.get(path)) and known[0] == stamp:
            return known[1]
        settled = _has_settled(stamp)
        try:
            found = _read(path)
        except OSError:
            return FileFacts(UNREADABLE)
        if settled and stamp_of(path) == stamp:
            self._known[path], self._learned = (stamp, found), True
        return found

    def save(self) -> None:
        """This is only a cache, so it starts no home, and a home that is read-only is no error."""
        if self._learned and self._place.parents[1].is_dir():
            self._learned = False
            with suppress(OSError, UnicodeError):
                write_atomically(self._place, msgspec.msgpack.encode(dict([*self._known.items()][-MOST_FILES:])))


def contents() -> Contents:
    """The one that belongs to the home in use."""
    return _contents_in(home())


@cache
def _contents_in(folder: Path) -> Contents:
    return Contents(folder / "cache" / "contents-1.msgpack")


def _has_settled(stamp: Stamp) -> bool:
    """A second edit within one tick of the file system's clock would leave the stamp as it is."""
    changed = stamp[3]
    tick = 0.05e9 if changed % 10**9 else 2e9
    return time.time_ns() - changed > tick


def _read(path: str) -> FileFacts:
    with open(path, "rb") as file:
        if path.endswith(".py"):
            return read_source(file.read())
        if is_env_file(path):
            return FileFacts(_env_digest(file.read().decode(errors="replace")))
        if path.endswith("-wal") and not os.fstat(file.fileno()).st_size:  # SQLite leaves one behind after reading
            return FileFacts(ABSENT)
        return FileFacts(hashlib.file_digest(file, "sha256").hexdigest()[:16])


def _env_digest(text: str) -> str:
    """Secrets and comments are left out, so a file that holds nothing else is the same as no file."""
    settings = []
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.removeprefix("export ").partition("=")
        setting = without_secrets(name.strip(), value.strip().strip("'\""))
        if line and not line.startswith("#") and setting is not None:
            settings.append((name.strip(), setting))
    return digest(settings) if settings else ABSENT
