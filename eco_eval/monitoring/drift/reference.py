"""Reads the reference period once and stores a copy (a pin), so that it cannot follow a slow drift."""

from datetime import date

from eco_eval.errors import BadInput
from eco_eval.monitoring.basis import reference_prefix
from eco_eval.monitoring.drift.side import Side, read_reference
from eco_eval.monitoring.frames import load_frame, save_frame
from eco_eval.monitoring.records import Span
from eco_eval.monitoring.traffic.catalogue import Traffic
from eco_eval.monitoring.traffic.index import MEASURED
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store
from eco_eval.store.keys import Lock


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
