"""Hashes of files, kept between commands so that a large file that has not changed is never read again."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import msgspec

from eco_eval.dependencies.source import SCRIPT, FileFacts, read_package_json, read_python, read_script
from eco_eval.store.local import write_atomically
from eco_eval.store.project import Project

ABSENT = "absent"
UNREADABLE = "unreadable"
EMPTY = hashlib.sha256().hexdigest()[:16]
MOST_KEPT = 100_000
COPY_PREFIX = "eco-eval-baseline-"
"""How the name of a baseline's temporary folder starts."""
LONGEST_SCRIPT = 2**20
Stamp = tuple[int, ...]
"""Size, inode, and the times of modification and of change. No program can set the last one back."""

_START_OF_A_RESULT = re.compile(
    rb'<meta name="generator" content="eco_eval">'
    rb"|^### (\xe2\x9d\x8c|\xe2\x9c\x85|\xe2\x9a\xa0)\S* \S+ \S+-[\da-f]{12}\s"
    rb"|^\S+ \S+-[\da-f]{12}: |^(May ship|Blocked|Not measured): |^(Loading \S+:\S+ |Calling the target|Smoke gate)"
    rb"|<testsuites |^\W*case\W+replicate\W+missed"
    rb'|^{\s*"(eco_eval_baseline|scorecard)":'
)
_CHROMAS_LOCKS = "acquire_write"
"""Chroma adds a row to this table whenever it is opened."""


def stamp_of(path: str) -> Stamp | None:
    """None unless it is an ordinary file. A database's newest rows may be in its write-ahead log."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    log = stamp_of(f"{path}-wal") if path.endswith(("db", "sqlite", "sqlite3")) else None
    return (*(log or ()), status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


class _Kept(msgspec.Struct):
    files: dict[str, tuple[Stamp, FileFacts]] = {}
    written: set[str] = set()


class Contents:
    """What is known of each file, for as long as its stamp stays the same."""

    def __init__(self, place: Path) -> None:
        self._place, self._learned, self._kept = place, False, _Kept()
        with suppress(OSError, msgspec.DecodeError):
            self._kept = msgspec.msgpack.decode(place.read_bytes(), type=_Kept)

    def of(self, path: str) -> FileFacts:
        if (stamp := stamp_of(path)) is None:
            return FileFacts(ABSENT)
        if (known := self._kept.files.get(path)) and known[0] == stamp:
            return known[1]
        settled = _has_settled(stamp)
        try:
            found = _read(path)
        except OSError:
            return FileFacts(UNREADABLE)
        if settled and stamp_of(path) == stamp:
            self._kept.files[path], self._learned = (stamp, found), True
        return found

    def modules_in(self, folder: Path, names: Iterable[str]) -> dict[str, str]:
        """The hash of each file in the folder that these modules import, directly or not. No code is run."""
        hashes: dict[str, str] = {}
        waiting = [path for name in names for path in _files_of(str(folder), name)]
        resolved: set[tuple[str, str]] = set()
        while waiting:
            if (path := waiting.pop()) not in hashes:
                hashes[path] = (source := self.of(path)).digest
                for name in source.imports:
                    root, dots = path, len(name) - len(name.lstrip("."))
                    for _ in range(dots):
                        root = os.path.dirname(root)
                    if (place := (root if dots else str(folder), name.lstrip("."))) not in resolved:
                        resolved.add(place)
                        waiting += _files_of(*place)
        return {Path(os.path.relpath(path, folder)).as_posix(): found for path, found in sorted(hashes.items())}

    def was_written(self, path: str) -> bool:
        """Whether a system has written this file in an earlier command."""
        return path in self._kept.written

    def note_written(self, paths: Iterable[str]) -> None:
        if new := set(paths) - self._kept.written:
            self._kept.written, self._learned = {*filter(os.path.exists, self._kept.written | new)}, True

    def save(self) -> None:
        """This is only a cache, so it starts no home, and a home that is read-only is no error."""
        if self._learned and self._place.parents[1].is_dir():
            self._learned = False
            lasting = [item for item in self._kept.files.copy().items() if COPY_PREFIX not in item[0]]
            kept = _Kept(dict(lasting[-MOST_KEPT:]), self._kept.written)
            with suppress(OSError, UnicodeError):
                write_atomically(self._place, msgspec.msgpack.encode(kept))


@cache
def contents_of(project: Project) -> Contents:
    return Contents(project.home / "cache" / "contents-2.msgpack")


def settings_in(path: str) -> dict[str, str]:
    """The keys and values of a .env file. They are never cached, since some are secrets."""
    from dotenv.parser import parse_stream

    with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = [line for line in parse_stream(file) if line.key or line.error]
        return {line.key or f"line {line.original.line}": line.value or line.original.string.strip() for line in lines}
    return {}


def _files_of(root: str, name: str) -> Iterable[str]:
    for part in filter(None, name.split(".")):
        root = os.path.join(root, part)
        yield from filter(os.path.isfile, (os.path.join(root, "__init__.py"), f"{root}.py"))


def _has_settled(stamp: Stamp) -> bool:
    """A second edit within one tick of the file system's clock would leave the stamp as it is."""
    changed = max(stamp[3::4] + stamp[2::4])
    tick = 0.05e9 if changed % 10**9 else 2e9
    return not 0 <= time.time_ns() - changed <= tick


def _read(path: str) -> FileFacts:
    with open(path, "rb") as file:
        start = file.read(LONGEST_SCRIPT)
        if path.endswith(".py"):
            return read_python(start + file.read())
        if _is_chromas_empty_index(path):
            return FileFacts("empty", is_text=False)
        if start.startswith(b"SQLite format 3\0") and (rows := _rows_digest(path)):
            return FileFacts(rows, is_text=False, is_database=True)
        file.seek(0)
        hashed, is_text = hashlib.file_digest(file, "sha256").hexdigest()[:16], b"\0" not in start
    if os.path.basename(path) == "package.json":
        return read_package_json(start, hashed)
    if is_text and len(start) < LONGEST_SCRIPT and SCRIPT.search(path):
        return read_script(start, hashed)
    is_named = os.path.basename(path).startswith(("routing_eval.json", "routing_confusion_"))
    return FileFacts(hashed, is_text, is_result=is_named or bool(_START_OF_A_RESULT.search(start[:200])))


def _rows_digest(path: str) -> str | None:
    """A database is known by its rows, since opening it or checkpointing it changes its bytes."""
    import sqlite3

    # Neither way of opening makes the system wait for a lock, or leaves a file behind.
    address = f"{Path(path).as_uri()}?{'mode=ro' if os.path.exists(f'{path}-wal') else 'immutable=1'}"
    hashed = hashlib.sha256()
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        database.text_factory = bytes
        schema = database.execute("select name, type = 'table' and rootpage, sql from sqlite_master").fetchall()
        for name, has_rows, definition in schema:
            hashed.update(definition or b"")
            if has_rows and name.decode() != _CHROMAS_LOCKS:
                rows = database.execute('select * from "{}"'.format(name.decode().replace('"', '""')))
                while some := rows.fetchmany(1000):
                    hashed.update(msgspec.msgpack.encode(some))
        return hashed.hexdigest()[:16]
    return None


def _is_chromas_empty_index(path: str) -> bool:
    """Until Chroma first saves an index, its vectors are in the database, and these files hold leftover memory."""
    file = Path(path)
    return (
        file.name in ("length.bin", "data_level0.bin")
        and (file.parents[1] / "chroma.sqlite3").exists()
        and not file.with_name("index_metadata.pickle").exists()
    )
