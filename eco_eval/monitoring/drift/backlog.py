"""Finds the days that are still to be checked, such as those of a time when nothing was running."""

from datetime import date, timedelta

from eco_eval.monitoring.basis import reference_id
from eco_eval.monitoring.drift.check import DayChecker
from eco_eval.monitoring.state import DAY, Calendar, days_from
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store

TRIED_AGAIN_FOR = timedelta(days=7)
"""A day that had traffic and could not be measured may have met a passing fault, such as an embedder that was down."""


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
        is_outdated = counts[day] > check.records or check.basis not in ("", basis)
        return is_recent_failure or is_outdated or not check.saw_all_of(day, settings)

    first = calendar.first_day()
    if reference_end := checker.reference.last_day(checker.traffic):
        first = min(first, reference_end + DAY)
    return list(filter(is_due, days_from(max(first, settings.start or earliest, earliest), last - DAY)))
