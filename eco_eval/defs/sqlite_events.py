"""Spares a short job most of its time on disk.

Dagster opens a SQLite connection for each event, and closing a file's last connection writes back its whole log.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import Engine, event


@contextmanager
def databases_held_open(folder: Path) -> Iterator[None]:
    """Keep one idle connection to each write-ahead database that is opened below `folder`, until the block ends."""
    held: set[str] = set()
    root = folder.resolve()

    def hold(connection: object, _: object) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        path = connection.execute("PRAGMA database_list").fetchone()[2]
        if Path(path).is_relative_to(root) and connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            # With a write-ahead log this risks the last events in a power cut, and never the file.
            connection.execute("PRAGMA synchronous = NORMAL")
            if path not in held:
                held.add(path)
                idle = stack.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
                idle.execute("PRAGMA schema_version").fetchall()

    with ExitStack() as stack:
        event.listen(Engine, "connect", hold)
        try:
            yield
        finally:
            event.remove(Engine, "connect", hold)
