"""The one answer to "is production well?", for the command line, the dashboard and Dagster."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile

import msgspec

from eco_eval.monitoring.history import Check, History, online_settings, reference_id, reference_prefix, rules_id
from eco_eval.monitoring.records import DayState, DayStatus, ProductionState, ProductionStatus, Span
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock
from eco_eval.wording import counted

DAY = timedelta(days=1)
DAYS_SHOWN = 90
REASONS_KEPT = 5


def production_state(ecosystem: Ecosystem, store: Store) -> ProductionState | None:
    """The state of production over the recent days, or None if the ecosystem is not monitored."""
    if not (settings := ecosystem.config.monitoring):
        return None
    calendar = Calendar(ecosystem, settings, store)
    days = [calendar.state_of(day) for day in days_from(calendar.first_day(), calendar.yesterday)]
    if (today := calendar.state_of(calendar.yesterday + DAY)).status == "drift":
        days.append(today)
    status, since, label, headline = _verdict(days)
    state = ProductionState(status, since, label, headline, list(_also(days, status, since)), days[-DAYS_SHOWN:])
    if refused := read_refusals(store, ecosystem.name):
        state.has_refusals = True
        state.reasons += [str(refused), *refused.reasons]
        if status == "ok":
            state.status, state.since = "insufficient_data", refused.first.date()
            state.label, state.headline = f"Spans refused since {state.since}", state.reasons.pop(0)
    return state


def acknowledge(ecosystem: Ecosystem, store: Store) -> None:
    """Note that a person has seen the days that did not pass, and the refused spans. The latest day always counts."""
    forget_refusals(store, ecosystem.name)
    with History(store, ecosystem.name).editing_checks() as checks:
        for check in (*checks.drift.values(), *checks.online.values()):
            check.acknowledged = check.status != "ok"


def days_from(first: date, last: date) -> list[date]:
    return [first + DAY * offset for offset in range((last - first).days + 1)]


class Calendar:
    """Knows which days must be checked, and what is known of each."""

    def __init__(self, ecosystem: Ecosystem, settings: MonitoringConfig, store: Store) -> None:
        self.checks, self.yesterday = History(store, ecosystem.name).checks(), settings.yesterday()
        self._settings, self._reference_id = settings, reference_id(settings)
        self._pinned = store.find(f"{reference_prefix(ecosystem.name, settings)}/span.json", Span)
        evaluation = online_settings(ecosystem)
        self._rules_id = rules_id(evaluation) if evaluation else None
        self._first_scored = min([*self.checks.online, self.yesterday])

    def first_day(self) -> date:
        """The day after the reference. Until its end is known, the first day that was checked."""
        if reference_end := self._settings.reference.last or (self._pinned and self._pinned.last):
            first = reference_end + DAY
        else:
            first = min([*self.checks.drift, *self.checks.online, self.yesterday])
        return min(max(first, self._settings.first_day()), self.yesterday)

    def drift_check(self, day: date) -> Check | None:
        """The day's check, unless it no longer counts."""
        return self._counted(self.checks.drift.get(day), day, self._reference_id)

    def state_of(self, day: date) -> DayState:
        drift, online = self.drift_check(day), None
        missing = None if drift else f"{day} has not been checked."
        if self._rules_id:
            online = self._counted(self.checks.online.get(day), day, self._rules_id)
            if drift and drift.records and not online and day >= self._first_scored:
                missing = f"The answers of {day} have not been scored."
        checks = [check for check in (drift, online) if check]
        failed = sorted((check for check in checks if check.status != "ok"), key=lambda check: check.status != "drift")
        acknowledged = day < self.yesterday and all(check.acknowledged for check in failed)
        if failed and not (acknowledged and missing):
            return DayState(day, failed[0].status, " ".join(check.headline for check in failed), acknowledged)
        if missing:
            return DayState(day, "unchecked", missing)
        return DayState(day, "ok", " ".join(check.headline for check in checks))

    def _counted(self, check: Check | None, day: date, basis: str) -> Check | None:
        """Part of a day can trip, but cannot pass. A change of settings voids only the latest days' checks, since the
        files of older ones may be gone."""
        if check is None or (day >= self.yesterday and check.basis != basis):
            return None
        return check if check.status == "drift" or check.saw_all_of(day, self._settings) else None


def _verdict(days: Sequence[DayState]) -> tuple[ProductionStatus, date | None, str, str]:
    known, unchecked = [day for day in days if day.status != "unchecked"], _open(days, "unchecked")
    if known and (latest := known[-1]).status != "ok" and (latest.status == "drift" or not unchecked):
        since = list(takewhile(lambda day: day.status == latest.status, reversed(known)))[-1].day
        label = f"{'Drift' if latest.status == 'drift' else 'Not measured'} since {since}"
        return latest.status, since, label, f"{label}. {latest.headline}" if since < latest.day else latest.headline
    if unchecked:
        first = unchecked[0]
        in_all = f" {len(unchecked):,} days are waiting in all." if len(unchecked) > 1 else ""
        return "unchecked", first.day, f"Unchecked since {first.day}", first.headline + in_all
    if earlier := _open(days, "drift") + _open(days, "insufficient_data"):
        since = max(day.day for day in earlier) + DAY
        return "recovered", since, f"Recovered on {since}", f"Every day since {since} passed, but earlier days did not."
    acknowledged = " or was acknowledged" if any(day.status != "ok" for day in days) else ""
    return "ok", None, "No drift", f"Every day up to {days[-1].day} was checked, and passed{acknowledged}."


def _also(days: Sequence[DayState], status: ProductionStatus, since: date | None) -> Iterator[str]:
    """What the headline leaves out."""
    kinds: dict[DayStatus, str] = {"drift": "tripped", "insufficient_data": "not measured", "unchecked": "unchecked"}
    for kind, words in kinds.items():
        found = [day for day in _open(days, kind) if kind != status or (since and day.day < since)]
        if len(found) == 1:
            yield found[0].headline
        elif found:
            yield f"{len(found):,} days {words} between {found[0].day} and {found[-1].day}. {found[-1].headline}"


def _open(days: Sequence[DayState], status: DayStatus) -> list[DayState]:
    return [day for day in days if day.status == status and not day.acknowledged]


class Refusals(msgspec.Struct):
    """Everything that was refused since the last acknowledgement."""

    first: datetime
    last: datetime
    spans: int = 0
    requests: int = 0
    """Those whose spans could not be counted."""
    reasons: list[str] = []
    """The newest first."""

    def __str__(self) -> str:
        amounts = [counted(count, noun) for count, noun in ((self.spans, "span"), (self.requests, "request")) if count]
        when = " to ".join(dict.fromkeys(f"{time:%Y-%m-%d %H:%M}" for time in (self.first, self.last)))
        return f"The trace receiver refused {' and '.join(amounts)} ({when} UTC), so traffic may be missing."


def read_refusals(store: Store, name: str) -> Refusals | None:
    return store.find(Key.REFUSED_SPANS(name), Refusals)


def count_refusal(store: Store, name: str, spans: int, why: str) -> None:
    """With no `spans`, a whole request was refused before it could be read."""
    with store.lock(Lock.REFUSED_SPANS(name)):
        now = datetime.now(UTC)
        total = read_refusals(store, name) or Refusals(now, now)
        total.last, total.spans, total.requests = now, total.spans + spans, total.requests + (not spans)
        total.reasons = list(dict.fromkeys([why, *total.reasons]))[:REASONS_KEPT]
        store.save(Key.REFUSED_SPANS(name), total)


def forget_refusals(store: Store, name: str) -> None:
    with store.lock(Lock.REFUSED_SPANS(name)):
        store.delete(Key.REFUSED_SPANS(name))
