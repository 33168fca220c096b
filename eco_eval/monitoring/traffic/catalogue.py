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
from eco_eval.monitoring.masking import mask
from eco_eval.monitoring.records import Span
from eco_eval.monitoring.traffic.file import FAULTS_KEPT, TrafficFile, traffic_format
from eco_eval.monitoring.traffic.index import index_of, index_rows, repeats_in
from eco_eval.monitoring.traffic.record import KEYS, Record, RecordReader
from eco_eval.progress import Task, track
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store
from eco_eval.store.digest import digest

STRAYS = 4
"""So few unreadable records in a file do not make their date a day of traffic."""


class Entry(msgspec.Struct):
    """What one version of a file holds."""

    tag: str
    days: dict[date, int]
    """Readable records. A day that has only unreadable ones is there with 0."""
    unreadable: int
    faults: list[str]


@dataclass(frozen=True)
class Days:
    """The records of some days, each once: `index.COLUMNS`, and the `file` that it is in."""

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
        self._prefix = f"{name}/monitoring/index/{digest([location, self.reader.paths, settings.timezone])}"

    def refresh(self, most_files: float = inf, most_seconds: float = inf) -> int:
        """Read the files that are new or changed, by ETag on S3. Gives how many the bounds left for later."""
        with self._store.lock(f"{self._name}-traffic"):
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
        return len(unread) - done

    def counts(self) -> dict[date, int]:
        """Readable records by day, oldest first, repeats included."""
        counts = Counter[date]()
        for entry in self.entries.values():
            counts.update(entry.days)
        return dict(sorted((+counts).items()))

    def logged_days(self) -> set[date]:
        """Those too on which no record can be read."""
        return {day for entry in self.entries.values() for day in entry.days}

    def fingerprints(self) -> dict[date, str]:
        """For each day, a text that changes when a file that holds it does."""
        versions: dict[date, list[str]] = {}
        for name, entry in sorted(self.entries.items()):
            for day in filter(entry.days.get, entry.days):
                versions.setdefault(day, [self._prefix]).extend((name, entry.tag))
        return {day: digest(parts) for day, parts in sorted(versions.items())}

    def days(self, days: Collection[date], share: float = 1) -> Days:
        """With a `share`, a stable random sample."""
        files = {name: entry for name, entry in sorted(self.entries.items()) if entry.days.keys() & days}
        parts = filter(len, (self._rows(name, days, share) for name in files))
        frame = pd.concat(list(parts) or [index_rows([]).assign(file="")], ignore_index=True, copy=False)
        repeats = repeats_in(frame)
        # A file with nothing readable may belong to any day.
        faulty = [
            entry for name, entry in sorted(self.entries.items()) if name in files or not any(entry.days.values())
        ]
        span = Span(
            min(days, default=None),
            max(days, default=None),
            len(frame) - len(repeats),
            len(repeats),
            sum(entry.unreadable for entry in faulty),
            [fault for entry in faulty for fault in entry.faults][:FAULTS_KEPT],
        )
        return Days(frame.drop(repeats) if len(repeats) else frame, span)

    def unreadable_share(self, days: Collection[date]) -> float:
        """In the files that hold these days."""
        entries = [entry for entry in self.entries.values() if entry.days.keys() & days]
        lost = sum(entry.unreadable for entry in entries)
        return lost / (lost + sum(sum(entry.days.values()) for entry in entries) or 1)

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
        days = {day: 0 for day, count in file.unreadable_by_day.items() if count > STRAYS} | days
        parts = (fault.partition(": ") for fault in file.faults)
        return Entry(tag, days, file.unreadable, [f"{place}: {mask(problem)}" for place, _, problem in parts])

    def _index_key(self, name: str) -> str:
        return f"{self._prefix}/{digest(name)}.parquet"

    def _is_marker(self, name: str) -> bool:
        """Spark's `_SUCCESS` and `_temporary/`."""
        return "/_" in name.removeprefix(self.location.rstrip("/"))


def traffic_of(ecosystem: Ecosystem, store: Store) -> Traffic:
    if not (settings := ecosystem.config.monitoring):
        raise BadInput(ecosystem.source.fault([], "there is no `monitoring` block. Add one with `traffic: FOLDER`."))
    return Traffic(ecosystem.locate(settings.traffic), settings, store, ecosystem.name)
