"""Drift, online scores and proposed cases, for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from eco_eval.monitoring.records import DriftReport, Gap, OnlineDay, OnlineReport, Proposal, Span
from eco_eval.reports.monitoring_tables import monitor_rows, online_rows, proposal_rows
from eco_eval.reports.terminal import plain, table

STYLES = {"ok": "bold green", "drift": "bold red", "insufficient_data": "bold yellow"}
EXAMPLES_SHOWN = 3
DAYS_SHOWN = 14


def drift_view(report: DriftReport) -> Iterator[RenderableType]:
    if any(result.statistic is not None for result in report.monitors):
        yield plain(f"{report.window} against a reference of {report.reference}\n")
        yield table(monitor_rows(report.monitors))
        yield ""
    yield from gaps_view(report.gaps)
    for name, span in (("reference", report.reference), ("window", report.window)):
        yield from _unreadable(span, f"the {name}")
    if report.window.repeated:
        yield plain(f"Repeated records, counted once: {report.window.repeated:,}.", "dim")
    yield from (plain(note, "dim") for note in report.notes)
    yield plain(report.headline, STYLES[report.status])
    yield from (plain(f"  - {reason}") for reason in report.reasons)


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
    yield plain("Add content for those that retrieve badly, and cases to the golden set. Then reset the reference.\n")


def online_view(report: OnlineReport) -> Iterator[RenderableType]:
    if days := report.days[-DAYS_SHOWN:]:
        yield table(online_rows(days))
        yield plain("Means and 95% intervals are of the random sample alone.\n", "dim")
        yield from _unreadable(max(days, key=lambda day: day.unreadable), "the traffic")
    yield plain(f"Proposed cases: {report.proposed:,} new, {report.pending:,} waiting in `golden proposed`.", "bold")
    yield from (plain(f"Could not measure: {reason}", "bold yellow") for reason in report.reasons)


def proposals_view(proposals: Sequence[Proposal], limit: int) -> Iterator[RenderableType]:
    if not proposals:
        yield "No proposed cases. `eco-eval online DIR` proposes the records that meet a rule under"
        yield "evaluation.online, such as `always_eval_when: [thumbs_down]`."
        return
    yield table(proposal_rows(proposals[:limit]))
    if len(proposals) > limit:
        yield plain(f"... and {len(proposals) - limit:,} more; --limit shows them.", "dim")
    yield "\nAccept one with `eco-eval golden accept DIR ID --answer TEXT`, or `--abstain` if it should be declined."


def _unreadable(side: Span | OnlineDay, where: str) -> Iterator[RenderableType]:
    if side.unreadable:
        yield plain(f"Unreadable records in {where}, left out: {side.unreadable:,}.", "yellow")
        yield from (plain(f"  {fault}", "dim") for fault in side.faults)
