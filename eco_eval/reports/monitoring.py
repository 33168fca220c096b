"""Drift, online scores and proposed cases, for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec
from rich.console import RenderableType

from eco_eval.golden.case import Case
from eco_eval.monitoring.drafts import Draft
from eco_eval.monitoring.records import (
    Accepted,
    DayState,
    DriftReport,
    Gap,
    OnlineDay,
    OnlineReport,
    ProductionState,
    Proposal,
    Span,
)
from eco_eval.reports.monitoring_tables import (
    monitor_rows,
    online_release_rows,
    online_rows,
    proposal_rows,
    release_rows,
)
from eco_eval.reports.terminal import plain, table

STYLES = {"ok": "bold green", "drift": "bold red"}
UNSURE = "bold yellow"
EXAMPLES_SHOWN = 3
DAYS_SHOWN = 14


def drift_view(report: DriftReport) -> Iterator[RenderableType]:
    if len(report.caught_up) > 1:
        yield from _caught_up_view(report.caught_up)
    if report.window.rows and any(result.statistic is not None for result in report.monitors):
        yield plain(f"{report.window} against a reference of {report.reference}\n")
        yield table(monitor_rows(report.monitors))
        yield ""
    if len(report.releases) > 1:
        yield table(release_rows(report.releases))
        yield ""
    yield from gaps_view(report.gaps)
    for name, span in (("reference", report.reference), ("window", report.window)):
        yield from _unreadable(span, f"the {name}")
    if report.window.repeated:
        yield plain(f"Repeated records, counted once: {report.window.repeated:,}.", "dim")
    yield from (plain(note, "dim") for note in report.notes)
    is_qualified = report.status == "ok" and report.production and report.production.status != "ok"
    yield plain(report.headline, "bold" if is_qualified else STYLES.get(report.status, UNSURE))
    yield from (plain(f"  - {reason}") for reason in report.reasons)
    if report.production:
        yield from production_view(report.production)


def production_view(state: ProductionState) -> Iterator[RenderableType]:
    yield plain(f"\nProduction: {state.headline}", STYLES.get(state.status, UNSURE))
    yield from (plain(f"  - {reason}") for reason in state.reasons)
    if state.status == "recovered" or state.has_refusals:
        yield "When you have looked into that, run `eco-eval drift DIR --acknowledge`."
    if state.status == "unchecked":
        yield "`eco-eval drift DIR` checks days, and `eco-eval online DIR` scores their answers."


def gaps_view(gaps: Sequence[Gap]) -> Iterator[RenderableType]:
    if not gaps:
        return
    yield plain("Topics that grew, the likeliest gap in the content first:", "bold")
    for rank, gap in enumerate(gaps, 1):
        growth = f"{rank}. {gap.label}: {gap.reference_share:.1%} → {gap.current_share:.1%} of queries"
        if gap.retrieval_score is not None and gap.usual_retrieval_score is not None:
            growth += f"; retrieval score {gap.retrieval_score:.2f}, usually {gap.usual_retrieval_score:.2f}"
        yield plain(growth)
        for example in gap.examples[:EXAMPLES_SHOWN]:
            score = "" if example.retrieval_score is None else f"{example.retrieval_score:.2f}  "
            yield plain(f"     {score}{' '.join(example.query.split())}", "dim")
    yield plain("Add content for the topics that retrieve badly, and add cases on them to the golden set.")
    yield plain("To accept this traffic as normal, give `monitoring.reference` newer dates.\n")


def online_view(report: OnlineReport) -> Iterator[RenderableType]:
    if days := report.days[-DAYS_SHOWN:]:
        yield table(online_rows(days))
        limits = ", ".join(f"{name} {threshold:g}" for name, threshold in days[-1].thresholds.items())
        limits = f"Thresholds: {limits}." if limits else "No threshold is set in evaluation.online.thresholds."
        yield plain(f"Means and 95% intervals are of the random sample alone. {limits}\n", "dim")
        if len({release for day in days for release in day.releases}) > 1:
            yield table(online_release_rows(days))
            yield ""
        yield from _unreadable(max(days, key=lambda day: day.unreadable), "the traffic")
        yield from (plain(note, "dim") for note in dict.fromkeys(note for day in days for note in day.notes))
    yield plain(f"Proposed cases: {report.proposed:,} new, {report.pending:,} waiting in `golden proposed`.", "bold")
    yield from (plain(f"Could not measure: {reason}", UNSURE) for reason in report.reasons[-DAYS_SHOWN:])
    yield from (plain(finding, STYLES["drift"]) for finding in report.findings)
    if report.production:
        yield from production_view(report.production)


def proposals_view(proposals: Sequence[Proposal], limit: int) -> Iterator[RenderableType]:
    if not proposals:
        yield "No proposed cases. `eco-eval online DIR` proposes the records that meet a rule under"
        yield "evaluation.online, such as `always_eval_when: [thumbs_down]`."
        return
    yield table(proposal_rows(proposals[:limit]))
    if len(proposals) > limit:
        yield plain(f"... and {len(proposals) - limit:,} more; --limit shows them.", "dim")
    yield "\nAccept one with `eco-eval golden accept DIR ID --answer TEXT`, or `--abstain` if it should be declined."
    if any(proposal.generated for proposal in proposals):
        yield "A model-written case needs neither, if you agree with its answer."
    yield "Add `--dry-run` to see the whole case first."


def draft_view(draft: Draft) -> Iterator[RenderableType]:
    yield _case_view(draft.case)
    yield plain(f"Nothing was written. --answer fills expected.{draft.answer_field}.", "bold")
    yield from (plain(f"  - {fault}", "yellow") for fault in draft.faults)


def accepted_view(done: Accepted) -> Iterator[RenderableType]:
    yield _case_view(done.written)
    yield plain(f"Added {done.case} to {done.golden_set}: version {done.version}, {done.cases:,} cases.", "bold")
    yield "The sensor evaluates the new candidate. Without it, run `eco-eval run DIR`."


def _case_view(case: Case) -> RenderableType:
    return plain(msgspec.json.format(msgspec.json.encode(case)).decode())


def _caught_up_view(days: Sequence[DayState]) -> Iterator[RenderableType]:
    yield plain(f"Checked {len(days):,} days:", "bold")
    for status, run in groupby(days, lambda day: day.status):
        first, *others = run
        if status == "drift":
            yield from (plain(f"  {day.headline}", "red") for day in (first, *others))
        else:
            span = f"{first.day} to {others[-1].day}" if others else str(first.day)
            yield plain(f"  {span}: {'passed' if status == 'ok' else 'could not be measured'}.")
    yield plain("The worst and latest follows. `--day` shows another.\n", "dim")


def _unreadable(side: Span | OnlineDay, where: str) -> Iterator[RenderableType]:
    if side.unreadable:
        yield plain(f"Unreadable records in {where}, left out: {side.unreadable:,}.", "yellow")
        yield from (plain(f"  {fault}", "dim") for fault in side.faults)
