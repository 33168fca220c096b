"""Monitoring's results as rows of plain text."""

from collections.abc import Sequence

from eco_eval.files.lookup import as_text
from eco_eval.monitoring.records import Gap, MonitorResult, OnlineDay, Proposal, ReleaseFigures, Trend
from eco_eval.reports.tables import Rows
from eco_eval.wording import shortened

LONGEST_CELL = 200


def monitor_rows(results: Sequence[MonitorResult]) -> Rows:
    return [
        {
            "monitor": result.monitor,
            "language": result.language or "",
            "rows": f"{result.current_rows:,}" if result.current_rows else "",
            "statistic": _figure(result.statistic),
            "reference": _figure(result.reference_value),
            "now": _figure(result.current_value),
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
            "errors": _share(each.error_rate),
            "latency": _figure(each.latency),
            "cost": _figure(each.cost),
            "thumbs down": _share(each.thumbs_down_rate),
            "refusals": _share(each.refusal_rate),
            "retrieval score": _number(each.retrieval_score, 2),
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


def _number(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _figure(value: float | None) -> str:
    """A count has no decimals, and a cost of a fraction of a cent must not read as nothing."""
    if value is not None and (abs(value) >= 100 or (value > 1 and value == int(value))):
        return f"{value:,.0f}"
    return f"{value:.2g}" if value and abs(value) < 0.005 else _number(value, 3)


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def _online_finding(day: OnlineDay) -> str:
    return day.status.replace("_", " ") if day.checked else ""


def _trend(trend: Trend | None) -> str:
    if not (trend and trend.interval):
        return ""
    missing = f", {trend.missing:,} not logged" if trend.missing else ""
    return f"{trend.mean:.2f} ({trend.interval[0]:.2f}–{trend.interval[1]:.2f}){missing}"


def _short(text: str) -> str:
    return shortened(text, LONGEST_CELL)
