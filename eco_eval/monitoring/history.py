"""Each day's drift report and online scores, in the store. Light enough for a web page: no pandas, no model."""

from datetime import date

from eco_eval.monitoring.records import DriftReport, OnlineDay
from eco_eval.store import Store


class History:
    """One ecosystem's days. Checking a day again replaces its record. Lists are oldest first."""

    def __init__(self, store: Store, ecosystem: str) -> None:
        self.store = store
        self.ecosystem = ecosystem

    def drift_days(self) -> list[date]:
        return self._days("drift")

    def drift_report(self, day: date) -> DriftReport:
        """Or `NotStored`."""
        return self.store.load(self._key("drift", day), DriftReport)

    def drift_reports(self, last: int = 90) -> list[DriftReport]:
        return [self.drift_report(day) for day in self.drift_days()[-last:]]

    def save_drift(self, day: date, report: DriftReport) -> None:
        self.store.save(self._key("drift", day), report)

    def online_day(self, day: date) -> OnlineDay | None:
        return self.store.find(self._key("online", day), OnlineDay)

    def online_trend(self, last: int = 90) -> list[OnlineDay]:
        return [self.store.load(self._key("online", day), OnlineDay) for day in self._days("online")[-last:]]

    def save_online(self, summary: OnlineDay) -> None:
        self.store.save(self._key("online", summary.day), summary)

    def _days(self, kind: str) -> list[date]:
        names = (key.rpartition("/")[2] for key in self.store.keys(f"{self.ecosystem}/monitoring/{kind}"))
        return [date.fromisoformat(name.removesuffix(".json")) for name in names]

    def _key(self, kind: str, day: date) -> str:
        return f"{self.ecosystem}/monitoring/{kind}/{day}.json"
