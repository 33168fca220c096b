"""Drift, online evaluation, and the way back to the golden set."""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from eco_eval.errors import BadInput, StoreError
from eco_eval.monitoring import proposals
from eco_eval.monitoring.history import History
from eco_eval.monitoring.records import Accepted, DriftReport, OnlineReport, Proposal, ProposalStatus
from eco_eval.spec.ecosystem import Ecosystem, load_ecosystem
from eco_eval.spec.monitoring import EARLIEST_DAY, LATEST_DAY, MonitoringConfig, TrafficFields
from eco_eval.spec.validation import suggest
from eco_eval.store import open_store


def drift(folder: str | Path, *, day: date | str | None = None, reset_reference: bool = False) -> DriftReport:
    """Hold a day against the reference; by default the newest. `reset_reference` reads that from the files again."""
    from eco_eval.monitoring.drift.check import default_day
    from eco_eval.monitoring.drift.reference import Reference
    from eco_eval.monitoring.traffic.catalogue import traffic_of

    ecosystem, store = load_ecosystem(folder), open_store()
    traffic, history = traffic_of(ecosystem, store), History(store, ecosystem.name)
    asked = _day(day, traffic.settings) if day else None
    if reset_reference:
        traffic.refresh()
        Reference(store, ecosystem.name, traffic.settings).unpin(traffic)
    if asked is None:
        try:
            traffic.refresh()
        except StoreError:  # the job meets it again, and raises the alarm
            asked = _day("yesterday", traffic.settings)
    asked = asked or default_day(traffic, history)
    _execute(ecosystem, "drift", asked)
    return history.drift_report(asked)


def drift_between(
    reference: str | Path,
    current: str | Path,
    *,
    folder: str | Path | None = None,
    fields: Mapping[str, str] | None = None,
    bins: int | None = None,
) -> DriftReport:
    """Hold one file or folder of records against another. An ecosystem's `folder` lends its settings."""
    from eco_eval.monitoring.drift.check import check_files

    given = load_ecosystem(folder).config.monitoring if folder else None
    settings = (given or MonitoringConfig(traffic="-")).model_dump(by_alias=True, exclude_unset=True)
    if unknown := [name for name in fields or () if name not in TrafficFields.model_fields]:
        raise BadInput(f"{unknown[0]} is not a field of a record. {suggest(unknown[0], TrafficFields.model_fields)}")
    settings |= {"fields": settings.get("fields", {}) | dict(fields or {})} | ({} if bins is None else {"bins": bins})
    try:
        checked = MonitoringConfig.model_validate(settings)
    except ValidationError as invalid:
        raise BadInput(f"{error['loc'][0]}: {error['msg']}." for error in invalid.errors()) from None
    return check_files(str(reference), str(current), checked)


def online(folder: str | Path, *, day: date | str | None = None) -> OnlineReport:
    """Score the sampled and flagged records that are not yet scored, of one day or of all, and propose cases."""
    from eco_eval.monitoring.online.evaluate import Online

    ecosystem, store = load_ecosystem(folder), open_store()
    evaluator, before = Online(ecosystem, store), len(proposals.list_proposals(store, ecosystem.name, None))
    traffic = evaluator.traffic
    asked = _day(day, traffic.settings) if day else None
    traffic.refresh()
    days = {each: mark for each, mark in evaluator.fingerprints().items() if asked in (None, each)}
    for each, fingerprint in days.items():
        if not evaluator.is_done(each, fingerprint):
            _execute(ecosystem, "online", each)
    summaries = list(filter(None, map(evaluator.history.online_day, days)))
    reasons = [
        f"{each.errors:,} records of {each.day} got an error, such as: {each.first_error}"
        for each in summaries
        if evaluator.has_too_many_errors(each)
    ]
    if not days:
        reasons = [f"no traffic{f' on {asked}' if asked else ''} in {traffic.location}.", *traffic.days([]).span.faults]
    known = proposals.list_proposals(store, ecosystem.name, None)
    return OnlineReport(summaries, len(known) - before, sum(each.status == "pending" for each in known), reasons)


def golden_proposed(folder: str | Path, *, status: ProposalStatus | None = "pending") -> list[Proposal]:
    """The cases proposed from traffic, the most often flagged first. With no `status`, all."""
    return proposals.list_proposals(open_store(), load_ecosystem(folder).name, status)


def golden_accept(folder: str | Path, proposal: str, **truth: Any) -> Accepted:
    """Add a proposed case to the golden set. Say what is right with `answer="..."`, `abstain=True`,
    `expected={...}` or `use_output=True`. `question` and `inputs` change what is asked."""
    return proposals.accept(open_store(), load_ecosystem(folder), proposal, **truth)


def golden_dismiss(folder: str | Path, proposal: str) -> Proposal:
    """Take a proposed case off the list for good."""
    return proposals.dismiss(open_store(), load_ecosystem(folder).name, proposal)


def _day(day: date | str, settings: MonitoringConfig) -> date:
    named = {"today": settings.today(), "yesterday": settings.today() - timedelta(days=1)}
    try:
        if EARLIEST_DAY <= (found := named.get(str(day)) or date.fromisoformat(str(day))) < LATEST_DAY:
            return found
    except ValueError:
        pass
    raise BadInput(f"{day} is not a day of traffic. Write one like 2026-11-30, or today or yesterday.")


def _execute(ecosystem: Ecosystem, job: str, day: date) -> None:
    from eco_eval.api.jobs import execute
    from eco_eval.defs import monitoring

    execute(partial(monitoring.definitions, including=day), ecosystem, job, day.isoformat())
