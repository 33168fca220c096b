"""Checks an ecosystem's days, or one file against another."""

from datetime import UTC, date, datetime, timedelta
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

from eco_eval.errors import BadInput, StoreError
from eco_eval.monitoring.alerts import alert_on_drift
from eco_eval.monitoring.drift.compare import compare, has_fallen, unmeasured
from eco_eval.monitoring.drift.sides import Reference, Side, read_reference, read_window
from eco_eval.monitoring.drift.topics import Vectoriser
from eco_eval.monitoring.drift.volume import Volume, volume_of
from eco_eval.monitoring.history import History, reference_id
from eco_eval.monitoring.records import DriftReport, Span
from eco_eval.monitoring.state import DAY, Calendar, days_from
from eco_eval.monitoring.traffic.catalogue import Traffic, traffic_of
from eco_eval.providers.session import Session
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store, open_store

SURGE = 5
"""A day with this many times the usual traffic is worth a note."""
TRIED_AGAIN_FOR = timedelta(days=7)
"""A day that had traffic and could not be measured may have met a passing fault, such as an embedder that was down."""


def check_day(ecosystem: Ecosystem, store: Store, day: date) -> DriftReport:
    checker = DayChecker(ecosystem, store)
    checker.refresh()
    return checker.check(day)


class DayChecker:
    """Compares an ecosystem's days with its reference. Call `refresh` first."""

    def __init__(self, ecosystem: Ecosystem, store: Store) -> None:
        self.ecosystem, self.traffic = ecosystem, traffic_of(ecosystem, store)
        self.settings, self.history = self.traffic.settings, History(store, ecosystem.name)
        self.reference = Reference(store, ecosystem.name, self.settings)
        self.fault: str | None = None
        """Why the traffic cannot be reached. That is a finding, which must reach the report and the webhook."""
        self.reports: list[DriftReport] = []
        """Those that this checker has made."""
        self._whole_reference: Side | None = None

    def refresh(self, most_files: float = inf, most_seconds: float = inf) -> int:
        """Read the files that are new, and say how many the bounds left for later."""
        try:
            return self.traffic.refresh(most_files, most_seconds)
        except StoreError as error:
            self.fault = str(error)
            return 0

    def reset_reference(self) -> None:
        """The days that did not pass against the old one are then due again, where their traffic is still there."""
        if self.fault:
            raise StoreError(self.fault)
        self.reference.unpin(self.traffic)
        with self.history.editing_checks() as checks:
            for day in checks.drift.keys() & self.traffic.counts().keys():
                if checks.drift[day].status != "ok":
                    del checks.drift[day]

    def check(self, day: date) -> DriftReport:
        """Measure, keep the report, and call the webhook if this begins an incident."""
        if self.fault:
            report = unmeasured([self.fault], self.settings, Span(), Span(day, day))
        else:
            report = self._measure(day) if day in self.traffic.counts() else self._without_records(day)
            report.notes += _ignored(self.traffic)
        report.ecosystem, report.day, report.reference_id = self.ecosystem.name, day, reference_id(self.settings)
        report.logged = self.traffic.counts().get(day, 0)
        report.notes += alert_on_drift(self.history, report, self.settings.webhook_env).notes
        self.history.save_drift(day, report)
        self.reports.append(report)
        return report

    def _measure(self, day: date) -> DriftReport:
        settings, reference = self.settings, self._reference_for(day)
        window, volume = read_window(self.traffic, [day]), None
        if day < settings.today():
            volume = volume_of(day, window.span.rows, reference, settings.reference)
        own_records = window.span.rows
        if volume and volume.typical < settings.min_rows and not has_fallen(volume, settings):
            window = self._widened(window, day, reference.span)
        with Session(self.ecosystem.folder) as session:
            vectoriser = Vectoriser(settings.embedder, session, self.history.store, self.reference.prefix)
            report = compare(reference, window, settings, vectoriser, volume)
        if window.span.first != day:
            report.notes.append(f"{day} has only {own_records} records, so it is checked with the days before it.")
        elif own_records < settings.min_rows and report.status == "ok":
            report.notes.append(f"{day} was quiet, as usual, so only a large change could have shown: {volume}.")
        if volume and volume.count > SURGE * volume.typical:
            report.notes.append(f"Traffic has surged: {volume}.")
        if _holds(reference.span, day):
            report.notes.append(f"{day} is one of the reference's days, so it is compared with the others.")
        if day >= settings.today():
            report.notes.append(f"{day} is not over, so it will have to be checked again.")
        elif day < settings.yesterday() and day == max(self.traffic.counts()):
            report.notes.append(f"No traffic has come since {day}.")
        return report

    def _without_records(self, day: date) -> DriftReport:
        counts, span = self.traffic.counts(), self.traffic.as_logged([day])
        is_unreadable = day in self.traffic.logged_days()
        if not is_unreadable and (volume := self._day_off(day)):
            note = f"There was no traffic, which is as usual for a {day:%A}."
            return DriftReport("ok", [volume.as_result()], datetime.now(UTC), Span(), span, notes=[note])
        what = "No readable traffic" if is_unreadable else "No traffic"
        if not counts:
            hint = "No record was found there. Check `monitoring.traffic`, and that your application logs to it."
        elif min(counts) > day:
            hint = f"The first records are from {min(counts)}. A day is checked once it has ended."
        else:
            hint = f"The newest records are from {max(counts)}."
        return unmeasured([f"{what} on {day} in {self.traffic.location}. {hint}"], self.settings, Span(), span)

    def _day_off(self, day: date) -> Volume | None:
        if day >= self.settings.today():
            return None
        volume = volume_of(day, 0, self._reference_for(day), self.settings.reference)
        return volume if volume and volume.is_day_off else None

    def _reference_for(self, day: date) -> Side:
        """It is the same for every day after it, so a backlog reads it once."""
        if day <= (self.reference.last_day(self.traffic) or date.max):
            return self.reference.load(self.traffic, day)
        self._whole_reference = self._whole_reference or self.reference.load(self.traffic, day)
        return self._whole_reference

    def _widened(self, window: Side, day: date, reference: Span) -> Side:
        """Where every day is too thin to check alone, one takes in the days before it, but never the reference's."""
        days, rows = [day], window.span.rows
        for earlier in (day - DAY * back for back in range(1, self.settings.max_window_days)):
            if _holds(reference, earlier) or rows >= self.settings.min_rows:
                break
            if earlier in self.traffic.counts():
                days.append(earlier)
                rows = self.traffic.days(days).span.rows
        return read_window(self.traffic, days) if len(days) > 1 else window


def check_files(reference: str, current: str, settings: MonitoringConfig) -> DriftReport:
    """Compare two sets of traffic, each a whole file, folder or s3:// URL. Nothing is stored."""
    with TemporaryDirectory() as scratch, Session(Path.cwd()) as session:
        store = open_store(scratch)
        before, after = (_opened(location, settings, store) for location in (reference, current))
        sides = read_reference(before, before.counts()), read_window(after, after.logged_days())
        report = compare(*sides, settings, Vectoriser(settings.embedder, session, store, "vectors"))
    report.notes += _ignored(before) + _ignored(after)
    return report


def _holds(span: Span, day: date) -> bool:
    return bool(span.first and span.last and span.first <= day <= span.last)


def _opened(location: str, settings: MonitoringConfig, store: Store) -> Traffic:
    traffic = Traffic(location, settings, store, "files")
    traffic.refresh()
    if not traffic.entries:
        raise BadInput(f"{location}: no traffic file is there. Name a JSONL, JSON, CSV, TSV, xlsx or Parquet file.")
    if not traffic.counts() and (faults := traffic.as_logged(traffic.logged_days()).faults):
        raise BadInput(faults)
    return traffic


def _ignored(traffic: Traffic) -> list[str]:
    names = traffic.ignored
    return [f"Files in an unknown format were left out: {len(names)}, such as {names[0]}."] if names else []


def due_days(ecosystem: Ecosystem, store: Store) -> list[date]:
    """The days to check, oldest first. Yesterday is always the last."""
    checker = DayChecker(ecosystem, store)
    checker.refresh()
    return work_off_empty_days(checker, checker.settings.yesterday())


def work_off_empty_days(checker: DayChecker, last: date, earliest: date = date.min) -> list[date]:
    """Check the due days that have no traffic, which takes no time, and return the others, ending with `last`."""
    if checker.fault:
        return [last]
    counts, due = checker.traffic.counts(), []
    for day in _backlog(checker, last, earliest):
        if day in counts:
            due.append(day)
        else:
            checker.check(day)
    return [*due, last]


def _backlog(checker: DayChecker, last: date, earliest: date) -> list[date]:
    settings, counts = checker.settings, checker.traffic.counts()
    calendar, basis = Calendar(checker.ecosystem, settings, checker.history.store), reference_id(settings)

    def is_due(day: date) -> bool:
        if not (check := calendar.checks.drift.get(day)):
            return True
        if day not in counts:  # its files may have been deleted since, which must not undo its check
            return not calendar.drift_check(day)
        is_recent_failure = check.status == "insufficient_data" and last - day < TRIED_AGAIN_FOR
        is_outdated = counts[day] > check.records or check.basis != basis
        return is_recent_failure or is_outdated or not check.saw_all_of(day, settings)

    first = calendar.first_day()
    if reference_end := checker.reference.last_day(checker.traffic):
        first = min(first, reference_end + DAY)
    return list(filter(is_due, days_from(max(first, settings.start or earliest, earliest), last - DAY)))
