"""Monitoring's results as rows of plain text."""

from collections.abc import Sequence

from eco_eval.monitoring.records import Gap, MonitorResult, OnlineDay, Proposal, Trend
from eco_eval.reports.tables import Rows

LONGEST_CELL = 200


def monitor_rows(results: Sequence[MonitorResult]) -> Rows:
    return [
        {
            "monitor": result.monitor,
            "language": result.language or "",
            "rows": f"{result.current_rows:,}" if result.current_rows else "",
            "statistic": _number(result.statistic, 3),
            "reference": _number(result.reference_value, 3),
            "now": _number(result.current_value, 3),
            "p": "" if result.p_value is None else f"{result.p_value:.2g}" if result.p_value >= 1e-4 else "<0.0001",
            "finding": result.status.replace("_", " "),
        }
        for result in results
    ]


def gap_rows(gaps: Sequence[Gap]) -> Rows:
    return [
        {
            "topic": gap.label,
            "share": f"{gap.reference_share:.1%} → {gap.current_share:.1%}",
            "queries": f"{gap.queries:,}",
            "retrieval score": _number(gap.retrieval_score, 2),
            "usually": _number(gap.usual_retrieval_score, 2),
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
        | {"errors": f"{day.errors:,}" if day.errors else ""}
        for day in days
    ]


def proposal_rows(proposals: Sequence[Proposal]) -> Rows:
    return [
        {
            "id": proposal.id,
            "times": f"{proposal.count:,}",
            "question": _short(proposal.question),
            "the system said": _short(proposal.output or ""),
            "flagged by": ", ".join(proposal.reasons),
            "status": "" if proposal.status == "pending" else proposal.status,
        }
        for proposal in proposals
    ]


def _number(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _trend(trend: Trend | None) -> str:
    return f"{trend.mean:.2f} ({trend.interval[0]:.2f}–{trend.interval[1]:.2f})" if trend and trend.interval else ""


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"
