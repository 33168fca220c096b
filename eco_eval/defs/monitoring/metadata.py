"""What the Dagster UI shows for each day. Numbers plot over time; users' text goes only in plain fields and plots."""

from collections.abc import Sequence

import dagster as dg

from eco_eval.defs.evaluation.metadata import SHOWN, Metadata, table
from eco_eval.monitoring.records import DriftReport, OnlineDay, ProductionState, Proposal, Span, in_words
from eco_eval.reports.monitoring_plots import drift_plots
from eco_eval.reports.monitoring_tables import gap_rows, monitor_rows, proposal_rows, release_rows
from eco_eval.reports.plots import data_url
from eco_eval.wording import markdown_text

ENOUGH_DATA = "enough_data"
CHECKS = {
    "query_centroid": "People ask about what they asked about before.",
    "retrieval_score_psi": "Retrieval scores are spread as before, in each language.",
    "confidence_psi": "Confidence is spread as before, in each language.",
    "thumbs_down_rate": "Thumbs-down has not risen.",
    "refusal_rate": "The system declines as often as before.",
    "latency": "Answers have not become slower.",
    "cost": "Answers have not become more expensive.",
    "error_rate": "Requests do not fail more often.",
    "volume": "There is about as much traffic as on other days like this one.",
    "missing_fields": "Fields are not missing from records more often.",
    ENOUGH_DATA: "There is enough traffic, and no field has vanished. A failure here is not drift.",
}
ONLINE_CHECKS = {
    "thresholds": "No metric of the random sample is really below its threshold.",
    "new_release": "No release is really worse than the one before it.",
    "scored": "The sample could be scored. A failure here says nothing of the answers.",
}


def of_traffic(span: Span) -> Metadata:
    counts: Metadata = {"records": span.rows, "unreadable": span.unreadable}
    return counts | ({"faults": span.faults} if span.faults else {})


def of_drift(report: DriftReport) -> Metadata:
    plots = "\n\n".join(f"![What moved]({data_url(plot)})" for plot in drift_plots(report))
    shown = {
        "verdict": report.headline,
        "why": " ".join(report.reasons) if report.status == "insufficient_data" else None,
        "monitors": table(monitor_rows(report.monitors)),
        "topics that grew": table(gap_rows(report.gaps)) if report.gaps else None,
        "releases": table(release_rows(report.releases)) if report.releases else None,
        "what moved": dg.MetadataValue.md(plots) if plots else None,
        **{result.label: result.statistic for result in report.monitors},
        "window": str(report.window),
        "reference": str(report.reference),
        "notes": " ".join(report.notes) or None,
    }
    return {name: value for name, value in shown.items() if value is not None}


def checks(report: DriftReport, monitors: Sequence[str]) -> list[dg.AssetCheckResult]:
    """A monitor that could not measure warns, and `enough_data` fails the run."""
    found, severities = [], dg.AssetCheckSeverity
    for name in monitors:
        results = [result for result in report.monitors if result.monitor == name]
        failed = [result for result in results if result.failed]
        found.append(
            dg.AssetCheckResult(
                check_name=name,
                passed=not failed,
                severity=severities.ERROR if any(result.tripped for result in results) else severities.WARN,
                description=markdown_text("; ".join(map(str, failed or results))),
                metadata={result.label: result.statistic for result in results if result.statistic is not None},
            )
        )
    lacking = [result.detail for result in report.monitors if result.status == "insufficient_data"]
    why = " ".join(report.reasons if report.status == "insufficient_data" else lacking)
    return [*found, enough_data(why, report.window)]


def enough_data(why_not: str, span: Span) -> dg.AssetCheckResult:
    return _check(ENOUGH_DATA, [why_not] if why_not else [], str(span))


def online_checks(day: OnlineDay) -> list[dg.AssetCheckResult]:
    limits = ", ".join(f"{name} {threshold:g}" for name, threshold in day.thresholds.items())
    return [
        _check("thresholds", in_words([each for each in day.shortfalls if not each.release]), limits or "None is set."),
        _check("new_release", in_words([each for each in day.shortfalls if each.release]), ", ".join(day.releases)),
        _check("scored", day.unmeasured, f"{day.sampled:,} of {day.records:,} records were sampled."),
    ]


def of_production(state: ProductionState | None) -> Metadata:
    return {"production": " ".join([state.headline, *state.reasons])} if state else {}


def of_online(day: OnlineDay) -> Metadata:
    means: Metadata = {f"mean {name}": trend.mean for name, trend in day.metrics.items() if trend.mean is not None}
    counts = {"sampled": day.sampled, "flagged": day.flagged, "errors": day.errors, "flagged by": day.reasons}
    texts = {"verdict": day.headline, "first error": day.first_error, "notes": " ".join(day.notes)}
    return {name: text for name, text in texts.items() if text} | means | counts


def of_proposals(added: int, pending: list[Proposal]) -> Metadata:
    return {"new": added, "pending": len(pending), "most often flagged": table(proposal_rows(pending[:SHOWN]))}


def _check(name: str, problems: Sequence[str], otherwise: str) -> dg.AssetCheckResult:
    description = markdown_text(" ".join(problems) or otherwise)
    return dg.AssetCheckResult(check_name=name, passed=not problems, description=description)
