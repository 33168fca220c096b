"""Drift, online scores and proposed cases, as text and tables."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import msgspec

from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.monitoring.drafts import Draft
from eco_eval.monitoring.records import (
    Accepted,
    DayState,
    DriftReport,
    Gap,
    MonitorResult,
    OnlineDay,
    OnlineReport,
    ProductionState,
    Proposal,
    ReleaseFigures,
    Span,
    Trend,
)
from eco_eval.reports.blocks import Block, Line, Rows, Tone, formatted
from eco_eval.wording import shortened

STATUS_TONES: dict[str, Tone] = {"ok": "good", "drift": "bad"}
EXAMPLES_SHOWN = 3
DAYS_SHOWN = 14
LONGEST_CELL = 200


def drift_blocks(report: DriftReport) -> Iterator[Block]:
    if len(report.caught_up) > 1:
        yield from _caught_up_blocks(report.caught_up)
    if report.window.rows and any(result.statistic is not None for result in report.monitors):
        yield f"{report.window} against a reference of {report.reference}\n"
        yield monitor_rows(report.monitors)
        yield ""
    if len(report.releases) > 1:
        yield release_rows(report.releases)
        yield ""
    yield from gaps_blocks(report.gaps)
    for name, span in (("reference", report.reference), ("window", report.window)):
        yield from _unreadable(span, f"the {name}")
    if report.window.repeated:
        yield Line(f"Repeated records, counted once: {report.window.repeated:,}.", "soft")
    yield from (Line(note, "soft") for note in report.notes)
    is_qualified = report.status == "ok" and report.production and report.production.status != "ok"
    yield Line(report.headline, "" if is_qualified else STATUS_TONES.get(report.status, "warn"), strong=True)
    yield from (f"  - {reason}" for reason in report.reasons)
    if report.production:
        yield from production_blocks(report.production)


def production_blocks(state: ProductionState) -> Iterator[Block]:
    yield Line(f"\nProduction: {state.headline}", STATUS_TONES.get(state.status, "warn"), strong=True)
    yield from (f"  - {reason}" for reason in state.reasons)
    if state.status == "recovered" or state.has_refusals:
        yield "When you have looked into that, run `eco-eval drift DIR --acknowledge`."
    if state.status == "unchecked":
        yield "`eco-eval drift DIR` checks days, and `eco-eval online DIR` scores their answers."


def gaps_blocks(gaps: Sequence[Gap]) -> Iterator[Block]:
    if not gaps:
        return
    yield Line("Topics that grew, the likeliest gap in the content first:", "title")
    for rank, gap in enumerate(gaps, 1):
        growth = f"{rank}. {gap.label}: {gap.reference_share:.1%} → {gap.current_share:.1%} of queries"
        if gap.retrieval_score is not None and gap.usual_retrieval_score is not None:
            growth += f"; retrieval score {gap.retrieval_score:.2f}, usually {gap.usual_retrieval_score:.2f}"
        yield growth
        for example in gap.examples[:EXAMPLES_SHOWN]:
            score = "" if example.retrieval_score is None else f"{example.retrieval_score:.2f}  "
            yield Line(f"     {score}{' '.join(example.query.split())}", "soft")
    yield "Add content for the topics that retrieve badly, and add cases on them to the golden set."
    yield "To accept this traffic as normal, give `monitoring.reference` newer dates.\n"


def online_blocks(report: OnlineReport) -> Iterator[Block]:
    if days := report.days[-DAYS_SHOWN:]:
        yield online_rows(days)
        limits = ", ".join(f"{name} {threshold:g}" for name, threshold in days[-1].thresholds.items())
        limits = f"Thresholds: {limits}." if limits else "No threshold is set in evaluation.online.thresholds."
        yield Line(f"Means and 95% intervals are of the random sample alone. {limits}\n", "soft")
        if len({release for day in days for release in day.releases}) > 1:
            yield online_release_rows(days)
            yield ""
        yield from _unreadable(max(days, key=lambda day: day.unreadable), "the traffic")
        yield from (Line(note, "soft") for note in dict.fromkeys(note for day in days for note in day.notes))
    yield Line(f"Proposed cases: {report.proposed:,} new, {report.pending:,} waiting in `golden proposed`.", "title")
    yield from (Line(f"Could not measure: {reason}", "warn", strong=True) for reason in report.reasons[-DAYS_SHOWN:])
    yield from (Line(finding, "bad", strong=True) for finding in report.findings)
    if report.production:
        yield from production_blocks(report.production)


def proposals_blocks(proposals: Sequence[Proposal], limit: int) -> Iterator[Block]:
    if not proposals:
        yield "No proposed cases. `eco-eval online DIR` proposes the records that meet a rule under"
        yield "evaluation.online, such as `always_eval_when: [thumbs_down]`."
        return
    yield proposal_rows(proposals[:limit])
    if len(proposals) > limit:
        yield Line(f"... and {len(proposals) - limit:,} more; --limit shows them.", "soft")
    yield "\nAccept one with `eco-eval golden accept DIR ID --answer TEXT`, or `--abstain` if it should be declined."
    if any(proposal.generated for proposal in proposals):
        yield "A model-written case needs neither, if you agree with its answer."
    yield "Add `--dry-run` to see the whole case first."


def draft_blocks(draft: Draft) -> Iterator[Block]:
    yield _as_json(draft.case)
    yield Line(f"Nothing was written. --answer fills expected.{draft.answer_field}.", "title")
    yield from (Line(f"  - {fault}", "warn") for fault in draft.faults)


def accepted_blocks(done: Accepted) -> Iterator[Block]:
    yield _as_json(done.written)
    yield Line(f"Added {done.case} to {done.golden_set}: version {done.version}, {done.cases:,} cases.", "title")
    yield "The sensor evaluates the new candidate. Without it, run `eco-eval run DIR`."


def _as_json(case: Case) -> Block:
    return msgspec.json.format(msgspec.json.encode(case)).decode()


def _caught_up_blocks(days: Sequence[DayState]) -> Iterator[Block]:
    yield Line(f"Checked {len(days):,} days:", "title")
    for status, run in groupby(days, lambda day: day.status):
        first, *others = run
        if status == "drift":
            yield from (Line(f"  {day.headline}", "bad") for day in (first, *others))
        else:
            span = f"{first.day} to {others[-1].day}" if others else str(first.day)
            yield f"  {span}: {'passed' if status == 'ok' else 'could not be measured'}."
    yield Line("The worst and latest follows. `--day` shows another.\n", "soft")


def _unreadable(side: Span | OnlineDay, where: str) -> Iterator[Block]:
    if side.unreadable:
        yield Line(f"Unreadable records in {where}, left out: {side.unreadable:,}.", "warn")
        yield from (Line(f"  {fault}", "soft") for fault in side.faults)


def monitor_rows(results: Sequence[MonitorResult]) -> Rows:
    return [
        {
            "monitor": result.monitor,
            "language": result.language or "",
            "finding": result.status.replace("_", " "),
            "rows": f"{result.current_rows:,}" if result.current_rows else "",
            "statistic": _figure(result.statistic),
            "reference": _figure(result.reference_value),
            "now": _figure(result.current_value),
            "p": "" if result.p_value is None else f"{result.p_value:.2g}" if result.p_value >= 1e-4 else "<0.0001",
        }
        for result in results
    ]


def gap_rows(gaps: Sequence[Gap]) -> Rows:
    return [
        {
            "topic": gap.label,
            "share": f"{gap.reference_share:.1%} → {gap.current_share:.1%}",
            "queries": f"{gap.queries:,}",
            "retrieval score": formatted(gap.retrieval_score, ".2f"),
            "usually": formatted(gap.usual_retrieval_score, ".2f"),
            "example": gap.examples[0].query,
        }
        for gap in gaps
    ]


def online_rows(days: Sequence[OnlineDay]) -> Rows:
    names = dict.fromkeys(name for day in days for name in day.metrics)
    return [
        {
            "day": str(day.day),
            "records": f"{day.records:,}",
            "sampled": f"{day.sampled:,}",
            "flagged": f"{day.flagged:,}",
        }
        | {name: _trend(day.metrics.get(name)) for name in names}
        | {"errors": f"{day.errors:,}" if day.errors else "", "finding": _online_finding(day)}
        for day in days
    ]


def online_release_rows(days: Sequence[OnlineDay]) -> Rows:
    """Each release's scores over all of these days."""
    rows = []
    for release in dict.fromkeys(release for day in days for release in day.releases):
        served = [day for day in days if release in day.releases]
        row = {"release": release, "days": " to ".join(dict.fromkeys([str(served[0].day), str(served[-1].day)]))}
        for name in dict.fromkeys(name for day in days for name in day.metrics):
            trends = [trend for day in served if (trend := day.releases[release].metrics.get(name))]
            scored, total = sum(each.scored for each in trends), sum(each.scored * (each.mean or 0) for each in trends)
            row[name] = f"{total / scored:.2f} of {scored:,}" if scored else ""
        rows.append(row)
    return rows


def release_rows(releases: Sequence[ReleaseFigures]) -> Rows:
    return [
        {
            "release": each.release,
            "records": f"{each.records:,}",
            "errors": formatted(each.error_rate, ".1%"),
            "latency": _figure(each.latency),
            "cost": _figure(each.cost),
            "thumbs down": formatted(each.thumbs_down_rate, ".1%"),
            "refusals": formatted(each.refusal_rate, ".1%"),
            "retrieval score": formatted(each.retrieval_score, ".2f"),
        }
        for each in releases
    ]


def proposal_rows(proposals: Sequence[Proposal]) -> Rows:
    any_generated = any(proposal.generated for proposal in proposals)
    return [
        {
            "id": proposal.id,
            "times": f"{proposal.count:,}",
            "question": _short(" / ".join([*proposal.earlier_turns, proposal.question])),
            "inputs": _short(as_text(proposal.inputs or None)),
            "the system said": _short(proposal.output or as_text(proposal.outputs or None)),
            **({"written answer": _written_answer(proposal)} if any_generated else {}),
            "flagged by": ", ".join(proposal.reasons),
            "status": "" if proposal.status == "pending" else proposal.status,
        }
        for proposal in proposals
    ]


def _written_answer(proposal: Proposal) -> str:
    return _short(proposal.generated.expected.get("answer", "(it should decline)")) if proposal.generated else ""


def _figure(value: float | None) -> str:
    """A count has no decimals, and a cost of a fraction of a cent must not read as nothing."""
    if value is not None and (abs(value) >= 100 or (value > 1 and value == int(value))):
        return f"{value:,.0f}"
    return f"{value:.2g}" if value and abs(value) < 0.005 else formatted(value, ".3f")


def _online_finding(day: OnlineDay) -> str:
    return day.status.replace("_", " ") if day.checked else ""


def _trend(trend: Trend | None) -> str:
    if not (trend and trend.interval):
        return ""
    missing = f", {trend.missing:,} not logged" if trend.missing else ""
    return f"{trend.mean:.2f} ({trend.interval[0]:.2f}–{trend.interval[1]:.2f}){missing}"


def _short(text: str) -> str:
    return shortened(text, LONGEST_CELL)
