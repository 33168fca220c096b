"""Reads each version of a traffic file once, and remembers its days and a slim table of its records."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import inf

import msgspec
import numpy as np
import pandas as pd

from eco_eval.errors import BadInput
from eco_eval.files.location import list_location
from eco_eval.monitoring.frames import load_frame, save_frame
from eco_eval.monitoring.records import Span
from eco_eval.monitoring.traffic.file import FAULTS_KEPT, Loss, TrafficFile, traffic_format
from eco_eval.monitoring.traffic.index import index_of, index_rows, repeats_in, separate_shared_ids
from eco_eval.monitoring.traffic.record import KEYS, Record, RecordReader
from eco_eval.progress import Task, track
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key, Lock

INDEX_LAYOUT = 2
"""Raise it when the index gains a column, so that the files are read again."""


class Entry(msgspec.Struct):
    """What one version of a file holds."""

    tag: str
    days: dict[date, int]
    """The number of readable records of each day."""
    lost: list[Loss] = []


@dataclass(frozen=True)
class Days:
    """The records of some days without duplicates.

    The frame has `index.COLUMNS`, and the `file` that each record is in.
    """

    frame: pd.DataFrame
    span: Span


class Traffic:
    """A folder or prefix of traffic files. Call `refresh` first."""

    def __init__(self, location: str, settings: MonitoringConfig, store: Store, name: str) -> None:
        self.location, self.settings, self.reader = location, settings, RecordReader(settings)
        self.entries: dict[str, Entry] = {}
        self.ignored: list[str] = []
        """Files of no known format."""
        self._store, self._name = store, name
        self._counts: dict[date, int] = {}
        identity = [location, self.reader.paths, settings.timezone, INDEX_LAYOUT]
        self._prefix = Key.TRAFFIC_INDEX(name, digest(identity))

    def refresh(self, most_files: float = inf, most_seconds: float = inf) -> int:
        """Read the files that are new or changed, by ETag on S3. Gives how many the bounds left for later."""
        with self._store.lock(Lock.TRAFFIC(self._name)):
            listed = {name: tag for name, tag in list_location(self.location).items() if not self._is_marker(name)}
            self.ignored = [name for name in listed if not traffic_format(name)]
            known = self._store.find(f"{self._prefix}/files.json", dict[str, Entry]) or {}
            self.entries = {name: entry for name, entry in known.items() if name in listed}
            unread = [name for name in listed if name not in known or known[name].tag != listed[name]]
            unread, deadline, done = list(filter(traffic_format, unread)), time.monotonic() + most_seconds, 0
            with track("Reading traffic") as task:
                while done < min(len(unread), most_files) and time.monotonic() < deadline:
                    self.entries[unread[done]] = self._index(unread[done], listed[unread[done]], task)
                    done += 1
            if self.entries != known:
                self._store.save(f"{self._prefix}/files.json", self.entries)
            for name in known.keys() - listed.keys():
                self._store.delete(self._index_key(name))
        counts = Counter[date]()
        for entry in self.entries.values():
            counts.update(entry.days)
        self._counts = dict(sorted(counts.items()))
        return len(unread) - done

    def counts(self) -> dict[date, int]:
        """Readable records by day, oldest first, repeats included."""
        return self._counts

    def logged_days(self) -> set[date]:
        """The days that have records, whether or not any can be read."""
        return {*self._counts, *(loss.day for entry in self.entries.values() for loss in entry.lost if loss.day)}

    def losses(self, days: Collection[date]) -> list[Loss]:
        """What could not be read of these days, and of files that give no hint of their day."""
        entries = sorted(self.entries.items())
        return [loss for _, entry in entries for loss in entry.lost if loss.day is None or loss.day in days]

    def fingerprints(self) -> dict[date, str]:
        """For each day, a text that changes when a file that holds it does."""
        versions: dict[date, list[str]] = {}
        for name, entry in sorted(self.entries.items()):
            for day in entry.days:
                versions.setdefault(day, [self._prefix]).extend((name, entry.tag))
        return {day: digest(parts) for day, parts in sorted(versions.items())}

    def days(self, days: Collection[date], share: float = 1) -> Days:
        """With a `share`, a stable random sample."""
        files = {name: entry for name, entry in sorted(self.entries.items()) if entry.days.keys() & days}
        parts = filter(len, (self._rows(name, days, share) for name in files))
        frame = pd.concat(list(parts) or [index_rows([]).assign(file="")], ignore_index=True, copy=False)
        if len(files) > 1:
            separate_shared_ids(frame)
        repeats, span = repeats_in(frame), self.as_logged(days)
        span.rows, span.repeated = len(frame) - len(repeats), len(repeats)
        return Days(frame.drop(repeats) if len(repeats) else frame, span)

    def as_logged(self, days: Collection[date]) -> Span:
        """What these days have, repeats included. No record is read for this."""
        losses = self.losses(days)
        return Span(
            min(days, default=None),
            max(days, default=None),
            sum(self._counts.get(day, 0) for day in days),
            unreadable=sum(loss.records for loss in losses),
            faults=[fault for loss in losses for fault in loss.faults][:FAULTS_KEPT],
        )

    def records(self, frame: pd.DataFrame) -> Iterator[Record]:
        """The whole records behind some rows of `days`, read from their files again."""
        for name, rows in frame[["file", "position", "key"]].groupby("file"):
            keys = np.full(rows["position"].max() + 1, -1)
            keys[rows["position"]] = rows["key"]
            found = TrafficFile(str(name), self.reader).records(set(rows["position"].tolist()))
            for position, record in islice(found, len(rows)):
                record.key = int(keys[position])
                yield record

    def _rows(self, name: str, days: Collection[date], share: float) -> pd.DataFrame:
        index = load_frame(self._store, self._index_key(name))
        index["file"] = name
        wanted = index["day"].isin([day.toordinal() for day in days]) & (index["key"] <= share * KEYS)
        return index if wanted.all() else index[wanted]

    def _index(self, name: str, tag: str, task: Task) -> Entry:
        file = TrafficFile(name, self.reader)
        frame = index_of(file.records(), task)
        save_frame(self._store, self._index_key(name), frame)
        days = {date.fromordinal(day): count for day, count in frame["day"].value_counts().to_dict().items()}
        return Entry(tag, days, list(file.losses.by_day.values()))

    def _index_key(self, name: str) -> str:
        return f"{self._prefix}/{digest(name)}.parquet"

    def _is_marker(self, name: str) -> bool:
        """Spark's `_SUCCESS` and `_temporary/`."""
        return "/_" in name.removeprefix(self.location.rstrip("/"))


def traffic_of(ecosystem: Ecosystem, store: Store) -> Traffic:
    if not (settings := ecosystem.config.monitoring):
        raise BadInput(ecosystem.source.fault([], "there is no `monitoring` block. Add one with `traffic: FOLDER`."))
    return Traffic(ecosystem.locate(settings.traffic), settings, store, ecosystem.name)
