"""Each day's drift report and online scores, and the settings that they were made under. It needs no pandas."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime

import msgspec

from eco_eval.monitoring.records import DriftReport, OnlineDay, Status
from eco_eval.spec.config import EvaluationConfig
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key, Lock

_OPTIONAL_IN_REFERENCE_ID = ("messages", "release", "latency", "cost", "error")
"""These count only when they are mapped, so that references which were pinned without them are still found."""


class Check(msgspec.Struct, omit_defaults=True):
    """The outcome of one day's drift check, or of its online evaluation."""

    status: Status
    headline: str
    checked: datetime
    records: int
    basis: str = ""
    """Stands for the reference or the thresholds that the day was compared with."""
    acknowledged: bool = False

    def saw_all_of(self, day: date, settings: MonitoringConfig) -> bool:
        return self.checked.astimezone(settings.zone).date() > day


class Checks(msgspec.Struct):
    """Every day's outcome in one record, so that the state of production costs one read however long the history."""

    drift: dict[date, Check] = {}
    online: dict[date, Check] = {}


class History:
    """One ecosystem's days. Checking a day again replaces its record. Lists are oldest first."""

    def __init__(self, store: Store, ecosystem: str) -> None:
        self.store = store
        self.ecosystem = ecosystem
        self._checks_key = Key.DRIFT_CHECKS(ecosystem)

    def drift_days(self) -> list[date]:
        return self._days("drift")

    def drift_report(self, day: date) -> DriftReport:
        """Raises `NotStored` if the day has not been checked."""
        return self.store.load(self._key("drift", day), DriftReport)

    def drift_reports(self, last: int = 90) -> list[DriftReport]:
        return [self.drift_report(day) for day in self.drift_days()[-last:]]

    def save_drift(self, day: date, report: DriftReport) -> None:
        with self.editing_checks() as checks:
            self.store.save(self._key("drift", day), report)
            _replace(checks.drift, day, _drift_check(report))

    def online_day(self, day: date) -> OnlineDay | None:
        return self.store.find(self._key("online", day), OnlineDay)

    def online_trend(self, last: int = 90) -> list[OnlineDay]:
        return [self.store.load(self._key("online", day), OnlineDay) for day in self._days("online")[-last:]]

    def save_online(self, summary: OnlineDay) -> None:
        with self.editing_checks() as checks:
            self.store.save(self._key("online", summary.day), summary)
            if summary.checked:
                status: Status = "drift" if summary.status == "degraded" else summary.status
                check = Check(status, summary.headline, summary.checked, summary.records, summary.rules_id)
                _replace(checks.online, summary.day, check)

    def checks(self) -> Checks:
        """If the record is not there, it follows from the days' reports."""
        found = self.store.find(self._checks_key, Checks)
        return found or Checks({day: _drift_check(self.drift_report(day)) for day in self.drift_days()})

    @contextmanager
    def editing_checks(self) -> Iterator[Checks]:
        with self.store.lock(Lock.DRIFT_CHECKS(self.ecosystem)):
            yield (checks := self.checks())
            self.store.save(self._checks_key, checks)

    def _days(self, kind: str) -> list[date]:
        names = (key.rpartition("/")[2] for key in self.store.keys(Key.MONITORED_DAY.folder(self.ecosystem, kind)))
        return [date.fromisoformat(name.removesuffix(".json")) for name in names]

    def _key(self, kind: str, day: date) -> str:
        return Key.MONITORED_DAY(self.ecosystem, kind, day)


def _drift_check(report: DriftReport) -> Check:
    return Check(report.status, report.headline, report.checked, report.logged or 0, report.reference_id)


def _replace(checks: dict[date, Check], day: date, check: Check) -> None:
    """An acknowledgement lasts for as long as the day's finding stays the same."""
    earlier = checks.get(day)
    check.acknowledged = bool(earlier and earlier.acknowledged and earlier.headline == check.headline)
    checks[day] = check


def reference_id(settings: MonitoringConfig) -> str:
    """Identifies the reference. It changes with the dates, and with the way the files are read."""
    identity = settings.model_dump(mode="json", include={"reference", "fields", "timezone", "sample", "mask"})
    for name in _OPTIONAL_IN_REFERENCE_ID:
        if identity["fields"][name] == name:
            del identity["fields"][name]
    return digest(identity)


def reference_prefix(ecosystem: str, settings: MonitoringConfig) -> str:
    return Key.DRIFT_REFERENCE(ecosystem, reference_id(settings))


def online_settings(ecosystem: Ecosystem) -> EvaluationConfig | None:
    """The evaluation's settings, if online evaluation is on."""
    evaluation = ecosystem.config.evaluation
    return evaluation if evaluation and evaluation.online and evaluation.online.enabled else None


def rules_id(evaluation: EvaluationConfig) -> str:
    return digest(evaluation.model_dump(mode="json", include={"online", "thresholds", "metrics"}))
