"""Checks production for drift, scores its answers, and reviews the cases that are proposed from it."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eco_eval.errors import BadInput
from eco_eval.monitoring import proposals, state
from eco_eval.monitoring.drafts import Draft
from eco_eval.monitoring.records import (
    Accepted,
    DayState,
    DriftReport,
    OnlineReport,
    Proposal,
    ProposalStatus,
    in_words,
)
from eco_eval.progress import track
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.spec.monitoring import EARLIEST_DAY, LATEST_DAY, MonitoringConfig, TrafficFields
from eco_eval.spec.validation import suggest, validate_options

if TYPE_CHECKING:
    from eco_eval.monitoring.drift.check import DayChecker

SEVERITY = ("ok", "insufficient_data", "drift")


def drift(
    folder: str | Path, *, day: date | str | None = None, reset_reference: bool = False, acknowledge: bool = False
) -> DriftReport:
    """Check one day against the reference or, by default, every day up to yesterday that has not been checked.

    The report is then the worst day's, and has the state of production. `reset_reference` reads the reference from
    the files again. `acknowledge` notes that you have seen the earlier days that did not pass.
    """
    from eco_eval.monitoring.drift.check import DayChecker

    store = (ecosystem := load_ecosystem(folder)).project.store
    checker = DayChecker(ecosystem, store)
    asked = _day(day, checker.settings) if day else None
    checker.refresh()
    if reset_reference:
        checker.reset_reference()
    reports = [_check(checker, asked)] if asked else _catch_up(checker)
    if acknowledge:
        state.acknowledge(ecosystem, store)
        reports = [report for report in reports if asked or (report.day and report.day >= checker.settings.yesterday())]
    worst = max(reversed(reports), key=lambda report: SEVERITY.index(report.status))
    production = state.production_state(ecosystem, store)
    if not asked:
        worst.caught_up = [DayState(each.day, each.status, each.headline) for each in reports if each.day]
        worst.production = production
    elif production and production.status != "ok" and worst.status == "ok":
        worst.notes.append(f"Other days did not pass. {production.headline}")
    return worst


def drift_between(
    reference: str | Path,
    current: str | Path,
    *,
    folder: str | Path | None = None,
    fields: Mapping[str, str] | None = None,
    bins: int | None = None,
) -> DriftReport:
    """Compare one file or folder of records with another, using the settings of the ecosystem in `folder` if given."""
    from eco_eval.monitoring.drift.check import check_files

    given = load_ecosystem(folder).config.monitoring if folder else None
    settings = (given or MonitoringConfig(traffic="-")).model_dump(by_alias=True, exclude_unset=True)
    if unknown := [name for name in fields or () if name not in TrafficFields.model_fields]:
        raise BadInput(f"{unknown[0]} is not a field of a record. {suggest(unknown[0], TrafficFields.model_fields)}")
    settings |= {"fields": settings.get("fields", {}) | dict(fields or {})} | ({} if bins is None else {"bins": bins})
    return check_files(str(reference), str(current), validate_options(MonitoringConfig, settings))


def online(folder: str | Path, *, day: date | str | None = None) -> OnlineReport:
    """Score the sampled and flagged records that are not yet scored, of one day or of all.

    Each day is checked against the online thresholds and the release before, and flagged records become proposed cases.
    """
    from eco_eval.monitoring.online.evaluate import Online

    store = (ecosystem := load_ecosystem(folder)).project.store
    evaluator, before = Online(ecosystem, store), len(proposals.list_proposals(store, ecosystem.name, None))
    traffic = evaluator.traffic
    asked = _day(day, traffic.settings) if day else None
    traffic.refresh()
    days = {each: mark for each, mark in evaluator.fingerprints().items() if asked in (None, each)}
    due = [each for each, fingerprint in days.items() if not evaluator.is_done(each, fingerprint)]
    for each in _with_progress("Scoring days", due):
        from eco_eval.defs.launch import execute_day

        execute_day(ecosystem, "online", each)
    summaries = list(filter(None, map(evaluator.history.online_day, days)))
    # A bad day that an earlier run reported, and that better days have followed, is no reason to fail again.
    latest = max((each for each in days if each < traffic.settings.today()), default=date.min)
    current = [each for each in summaries if each.day in due or each.day >= latest]
    reasons = [reason for each in current for reason in each.unmeasured]
    if not days:
        reasons = [
            f"no traffic{f' on {asked}' if asked else ''} in {traffic.location}.",
            *traffic.as_logged(traffic.logged_days()).faults,
        ]
    found = {(one.metric, one.release or each.day): one for each in current for one in each.shortfalls}
    known = proposals.list_proposals(store, ecosystem.name, None)
    pending = sum(each.status == "pending" for each in known)
    production = state.production_state(ecosystem, store)
    return OnlineReport(summaries, len(known) - before, pending, reasons, in_words(list(found.values())), production)


def golden_proposed(folder: str | Path, *, status: ProposalStatus | None = "pending") -> list[Proposal]:
    """The cases proposed from traffic, the most often flagged first. With no `status`, all."""
    ecosystem = load_ecosystem(folder)
    return proposals.list_proposals(ecosystem.project.store, ecosystem.name, status)


def golden_draft(folder: str | Path, proposal: str, **truth: Any) -> Draft:
    """The case that `golden_accept` would write, given the same keywords. Nothing is written."""
    ecosystem = load_ecosystem(folder)
    return proposals.draft(ecosystem.project.store, ecosystem, proposal, **truth)


def golden_accept(folder: str | Path, proposal: str, **truth: Any) -> Accepted:
    """Add a proposed case to the golden set. Say what is right with `answer="..."`, `abstain=True`,
    `expected={...}` or `use_output=True`. `question` and `inputs` change what is asked."""
    ecosystem = load_ecosystem(folder)
    return proposals.accept(ecosystem.project.store, ecosystem, proposal, **truth)


def golden_dismiss(folder: str | Path, proposal: str) -> Proposal:
    """Take a proposed case off the list for good."""
    ecosystem = load_ecosystem(folder)
    return proposals.dismiss(ecosystem.project.store, ecosystem.name, proposal)


def _day(day: date | str, settings: MonitoringConfig) -> date:
    named = {"today": settings.today(), "yesterday": settings.today() - timedelta(days=1)}
    try:
        if EARLIEST_DAY <= (found := named.get(str(day)) or date.fromisoformat(str(day))) < LATEST_DAY:
            return found
    except ValueError:
        pass
    raise BadInput(f"{day} is not a day of traffic. Write one like 2026-11-30, or today or yesterday.")


def _catch_up(checker: "DayChecker") -> list[DriftReport]:
    """The reports of the days that were due, oldest first. Today is not over, so it counts only if it trips."""
    from eco_eval.monitoring.drift.check import work_off_empty_days

    settings = checker.settings
    due = work_off_empty_days(checker, settings.yesterday())
    reports = checker.reports + [_check(checker, day) for day in _with_progress("Checking days", due)]
    if checker.traffic.counts().get(settings.today(), 0) >= settings.min_rows:
        reports += [report for report in [_check(checker, settings.today())] if report.status == "drift"]
    return sorted(reports, key=lambda report: report.day or date.min)


def _with_progress(label: str, days: list[date]) -> Iterator[date]:
    if len(days) == 1:
        yield from days
        return
    with track(label, len(days)) as task:
        for day in days:
            yield day
            task.advance()


def _check(checker: "DayChecker", day: date) -> DriftReport:
    from eco_eval.defs.launch import execute_day

    execute_day(checker.ecosystem, "drift", day, has_records=day in checker.traffic.counts())
    return checker.history.drift_report(day)
