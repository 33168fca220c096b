"""Checks an ecosystem's day, or one file against another."""

from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from eco_eval.errors import BadInput, StoreError
from eco_eval.monitoring.drift.alerts import alert
from eco_eval.monitoring.drift.compare import compare, unmeasured
from eco_eval.monitoring.drift.reference import Reference
from eco_eval.monitoring.drift.side import read_reference, read_window
from eco_eval.monitoring.drift.vectors import Vectoriser
from eco_eval.monitoring.history import History
from eco_eval.monitoring.records import DriftReport, Span
from eco_eval.monitoring.traffic.catalogue import Traffic, traffic_of
from eco_eval.providers.session import Session
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store, open_store

DAY = timedelta(days=1)
PLENTY = 100


def check_day(ecosystem: Ecosystem, store: Store, day: date) -> DriftReport:
    """Measure, keep the report, and call the webhook if this begins an incident."""
    traffic, history = traffic_of(ecosystem, store), History(store, ecosystem.name)
    try:
        traffic.refresh()
    except StoreError as error:
        report = unmeasured([str(error)], traffic.settings, Span(), Span(day, day))
    else:
        report = _measure(ecosystem, store, traffic, day)
        report.notes += _ignored(traffic)
    report.ecosystem, report.day = ecosystem.name, day
    report.notes += alert(history, report, traffic.settings.webhook_env)
    history.save_drift(day, report)
    return report


def default_day(traffic: Traffic, history: History) -> date:
    """The newest day that has traffic. But traffic that has stopped must not go on passing: if that day is only the
    reference's, or was checked before today, it is yesterday."""
    settings, days = traffic.settings, traffic.logged_days()
    today = settings.today()
    newest = max([day for day in days if day <= today] or days or [today - DAY])
    if newest >= today - DAY:
        return newest
    checked = history.drift_report(newest).checked if newest in history.drift_days() else None
    is_stale = checked is not None and checked.astimezone(settings.zone).date() < today
    return today - DAY if is_stale or newest <= (settings.reference.last or date.min) else newest


def check_files(reference: str, current: str, settings: MonitoringConfig) -> DriftReport:
    """Each side is a file, a folder or an s3:// URL, and is taken whole. Nothing is kept."""
    with TemporaryDirectory() as scratch, Session(Path.cwd()) as session:
        store = open_store(scratch)
        before, after = (_opened(location, settings, store) for location in (reference, current))
        sides = read_reference(before, before.counts()), read_window(after, after.logged_days())
        report = compare(*sides, settings, Vectoriser(settings.embedder, session, store, "vectors"))
    report.notes += _ignored(before) + _ignored(after)
    return report


def _measure(ecosystem: Ecosystem, store: Store, traffic: Traffic, day: date) -> DriftReport:
    settings, counts = traffic.settings, traffic.counts()
    if day not in counts:
        newest = f"The newest is of {max(counts)}; `--day` names another day." if counts else "No record was read."
        reason = f"No {'readable ' * (day in traffic.logged_days())}traffic on {day} in {traffic.location}. {newest}"
        return unmeasured([reason], settings, Span(), traffic.days([day]).span)
    pinned = Reference(store, ecosystem.name, settings)
    reference = pinned.load(traffic, day)
    window = read_window(traffic, days := _window_days(traffic, day, reference.span))
    with Session(ecosystem.folder) as session:
        report = compare(reference, window, settings, Vectoriser(settings.embedder, session, store, pinned.prefix))
    if len(days) > 1:
        report.notes.append(f"{day} is thin ({counts[day]:,} records), so the window goes back to {min(days)}.")
    if _holds(reference.span, day):
        report.notes.append(f"{day} is one of the reference's days, so it is held against the others.")
    if day < settings.today() - DAY and day == max(counts):
        report.notes.append(f"No traffic has come since {day}.")
    return report


def _window_days(traffic: Traffic, day: date, reference: Span) -> list[date]:
    """A thin day takes in the days before it, but never the reference's."""
    settings, counts, days = traffic.settings, traffic.counts(), [day]
    for earlier in (day - DAY * back for back in range(1, settings.max_window_days)):
        # Repeats are worth taking out only of a count that is anywhere near the minimum.
        rows = counts[day] if counts[day] > PLENTY * settings.min_rows else traffic.days(days).span.rows
        if _holds(reference, earlier) or rows >= settings.min_rows:
            break
        days += [earlier] * (earlier in counts)
    return days


def _holds(span: Span, day: date) -> bool:
    return bool(span.first and span.last and span.first <= day <= span.last)


def _opened(location: str, settings: MonitoringConfig, store: Store) -> Traffic:
    traffic = Traffic(location, settings, store, "files")
    traffic.refresh()
    if not traffic.entries:
        raise BadInput(f"{location}: no traffic file is there. Name a JSONL, JSON, CSV, TSV, xlsx or Parquet file.")
    if not traffic.counts() and (faults := traffic.days([]).span.faults):
        raise BadInput(faults)
    return traffic


def _ignored(traffic: Traffic) -> list[str]:
    names = traffic.ignored
    return [f"Files of no known format were left out: {len(names)}, such as {names[0]}."] if names else []
