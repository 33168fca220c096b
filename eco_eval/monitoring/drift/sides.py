"""The two sides of a comparison. The reference is read once and kept, so that it cannot follow a slow drift."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date

import msgspec
import numpy as np
import pandas as pd

from eco_eval.errors import BadInput
from eco_eval.monitoring.frames import load_frame, save_frame
from eco_eval.monitoring.history import reference_prefix
from eco_eval.monitoring.masking import Masker
from eco_eval.monitoring.records import Span
from eco_eval.monitoring.traffic.catalogue import Traffic
from eco_eval.monitoring.traffic.index import MEASURED
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store
from eco_eval.store.keys import Lock

MAX_REFERENCE_ROWS = 500_000
MAX_UNREADABLE_SHARE = 0.2
LONGEST_QUERY = 1000
REFERENCE_SAMPLES = 3
"""The reference is embedded once, so it can afford a larger sample than a window."""
SAMPLE_COLUMNS = ["day", "query", "retrieval_score", "vector", "embedding_model"]


@dataclass
class Side:
    """The records of the reference or of the window, in the form that the monitors need."""

    frame: pd.DataFrame
    """Every record's numbers."""
    sample: pd.DataFrame
    """`SAMPLE_COLUMNS` of a stable random sample."""
    span: Span
    unreadable_share: float = 0
    broken_file: str | None = None
    """Why one of these days' files could not be read to its end."""

    def shortfalls(self, name: str, min_rows: int) -> Iterator[str]:
        """Why it cannot be compared, if so."""
        if self.span.rows < min_rows:
            yield f"Too little data: the {name} has {self.span}, and the minimum is {min_rows}."
        if self.unreadable_share > MAX_UNREADABLE_SHARE:
            yield f"{self.unreadable_share:.0%} of the {name}'s records are unreadable, which is too many."
        elif self.broken_file:
            yield f"Part of the {name} is missing. {self.broken_file}"

    def forget_frame(self) -> None:
        self.frame = self.frame.iloc[:0].copy()

    def without(self, day: date) -> "Side":
        frame, sample = (table[table["day"] != day.toordinal()] for table in (self.frame, self.sample))
        rows = round(self.span.rows * len(frame) / max(len(self.frame), 1))
        return Side(frame, sample, msgspec.structs.replace(self.span, rows=rows), self.unreadable_share)


def read_window(traffic: Traffic, days: Collection[date]) -> Side:
    broken = (loss.broken for loss in traffic.losses(days) if loss.day and loss.broken)
    return replace(_read(traffic, days, 1, traffic.settings.sample), broken_file=next(broken, None))


def read_reference(traffic: Traffic, days: Collection[date]) -> Side:
    """Read the reference side. A large one is cut down to a random sample."""
    rows = sum(count for day, count in traffic.counts().items() if day in days)
    share = min(MAX_REFERENCE_ROWS / max(rows, 1), 1)
    return _read(traffic, days, share, REFERENCE_SAMPLES * traffic.settings.sample)


def _read(traffic: Traffic, days: Collection[date], share: float, sample_size: int) -> Side:
    found, reader, masker = traffic.days(days, share), traffic.reader, Masker(traffic.settings.mask)
    found.span.rows, found.span.repeated = round(found.span.rows / share), round(found.span.repeated / share)
    rows = {
        (record.key, record.day): (
            record.day.toordinal(),
            masker.start_of(record.query, LONGEST_QUERY),
            record.retrieval_score,
            np.array(vector, np.float32) if (vector := reader.vector(record.row)) else None,
            str(reader.value(record.row, "embedding_model") or ""),
        )
        for record in traffic.records(found.frame.iloc[np.argsort(found.frame["key"].to_numpy())[:sample_size]])
    }
    # In the order of their keys, so that a report does not depend on how the files were cut.
    sample = pd.DataFrame([rows[key] for key in sorted(rows)], columns=SAMPLE_COLUMNS)
    for column in found.frame.columns.difference(list(MEASURED)):
        del found.frame[column]
    lost = sum(loss.records for loss in traffic.losses(days) if loss.day)
    unreadable_share = lost / (lost + found.span.rows + found.span.repeated or 1)
    return Side(found.frame, sample.astype({"retrieval_score": float}), found.span, unreadable_share)


class Reference:
    """The days that count as normal, under one ecosystem's present settings."""

    def __init__(self, store: Store, ecosystem: str, settings: MonitoringConfig) -> None:
        self._store, self._ecosystem, self._settings = store, ecosystem, settings
        self.prefix = reference_prefix(ecosystem, settings)

    def load(self, traffic: Traffic, day: date) -> Side:
        """What `day` is compared with. It is pinned by the first day after it, once it has enough records."""
        with self._store.lock(Lock.DRIFT_REFERENCE(self._ecosystem)):
            if span := self._store.find(f"{self.prefix}/span.json", Span):
                frame, sample = (
                    load_frame(self._store, f"{self.prefix}/{name}.parquet") for name in ("rows", "sample")
                )
                # A pin has only the columns that were known when it was made.
                frame = frame.reindex(columns=list(MEASURED)).fillna({"release": ""})
                return Side(frame, sample, span).without(day)
            days = self.days(traffic)
            side = read_reference(traffic, days)
            usable = not any(side.shortfalls("reference", self._settings.min_rows))
            if usable and (end := self._end(days)) and day > end and any(later > end for later in traffic.counts()):
                save_frame(self._store, f"{self.prefix}/rows.parquet", side.frame)
                save_frame(self._store, f"{self.prefix}/sample.parquet", side.sample)
                self._store.save(f"{self.prefix}/span.json", side.span)
            return side.without(day)

    def unpin(self, traffic: Traffic) -> None:
        """The next check reads it from the files again. The pin may be its only copy, so they must be there."""
        if not self.days(traffic):
            raise BadInput(f"{traffic.location} has no traffic on the reference's days. Change monitoring.reference.")
        with self._store.lock(Lock.DRIFT_REFERENCE(self._ecosystem)):
            self._store.delete(f"{self.prefix}/span.json")
            self._store.delete(self.prefix)

    def days(self, traffic: Traffic) -> list[date]:
        """Those that the files have now."""
        wanted = self._settings.reference
        days = [day for day in traffic.counts() if (wanted.first or date.min) <= day <= (wanted.last or date.max)]
        return days if wanted.last else days[: wanted.days]

    def last_day(self, traffic: Traffic) -> date | None:
        """None while the reference is still filling."""
        pinned = self._store.find(f"{self.prefix}/span.json", Span)
        return self._settings.reference.last or (pinned.last if pinned else self._end(self.days(traffic)))

    def _end(self, days: list[date]) -> date | None:
        wanted = self._settings.reference
        return wanted.last or (days[-1] if len(days) == wanted.days else None)
