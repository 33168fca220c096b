"""The assets and jobs that watch production. They are partitioned by day. pandas is imported only when one runs."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import dagster as dg

from eco_eval.defs.monitoring_sensors import catch_up_sensor, drift_schedule, traffic_sensor
from eco_eval.defs.steps import ROWS_SHOWN, Metadata, Result, Step, ecosystem_asset, job_of, pictures, table
from eco_eval.monitoring.history import online_settings
from eco_eval.monitoring.proposals import list_proposals
from eco_eval.monitoring.records import DriftReport, OnlineDay, Span, in_words
from eco_eval.monitoring.state import production_state
from eco_eval.reports.monitoring import gap_rows, monitor_rows, proposal_rows, release_rows
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.spec.monitoring import MonitoringConfig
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


def monitoring_definitions(ecosystem: Ecosystem, including: date | None = None) -> dg.Definitions:
    """`including` stretches the partitions to a day that a command was asked about."""
    if (settings := ecosystem.config.monitoring) is None:
        return dg.Definitions()
    days, monitors = _days(settings, including), list(settings.monitors.enabled)
    asset = partial(ecosystem_asset, ecosystem, "monitor", partitions=days)

    @asset(checks={ENOUGH_DATA: "The day has records, or usually has none."}, overview="drift_statistics")
    def traffic(step: Step) -> Result:
        """The day's records, as they were logged. A day that should have some and has none is red."""
        from eco_eval.monitoring.drift.check import DayChecker

        checker, day = DayChecker(step.current, step.store), _day(step)
        checker.refresh()
        span = checker.traffic.as_logged([day])
        shown: Metadata = {"records": span.rows, "unreadable": span.unreadable, "faults": span.faults or None}
        # With nothing to measure, the day is settled here: it is recorded, and the webhook is called.
        if day in checker.traffic.counts() or (report := checker.check(day)).status == "ok":
            return Result(_filled(shown), checks=[_enough_data([], span)])
        return _judged(step, report.headline, report.reasons, shown, [_enough_data(report.reasons, span)])

    @asset(
        deps=[traffic], checks={name: CHECKS[name] for name in (*monitors, ENOUGH_DATA)}, overview="drift_statistics"
    )
    def drift_statistics(step: Step) -> Result:
        """A green day passed, and a grey one has no traffic or no check. A red day's logs say what moved."""
        from eco_eval.monitoring.drift.check import check_day

        report = check_day(step.current, step.store, _day(step))
        return _judged(step, report.headline, report.reasons, _of_drift(report), _drift_checks(report, monitors))

    description = "Compare a day with the reference. It fails on drift, and when it cannot measure."
    drift_job = job_of(ecosystem, "drift", [traffic, drift_statistics], description, tags={})
    watching = dg.Definitions(
        assets=[traffic, drift_statistics],
        jobs=[drift_job],
        schedules=[drift_schedule(ecosystem, settings, drift_job)],
        sensors=[catch_up_sensor(ecosystem, settings, drift_job)],
    )
    if not online_settings(ecosystem):
        return watching

    @asset(deps=[traffic], checks=ONLINE_CHECKS, overview="online_scores")
    def online_scores(step: Step) -> Result:
        """Scores of the sampled and the flagged records. A day is red when its sample is poor or cannot be judged."""
        from eco_eval.monitoring.online.evaluate import Online

        online = Online(step.current, step.store)
        online.traffic.refresh()
        summary = online.evaluate(_day(step))
        shown = _of_online(summary)
        if summary.status != "ok":
            # The failure will skip `proposed_cases`, and a bad day's cases are those most worth having.
            shown["proposed cases"] = online.propose(summary.day)
        return _judged(step, summary.headline, summary.findings, shown, _online_checks(summary))

    @asset(deps=[online_scores])
    def proposed_cases(step: Step) -> Result:
        """The flagged questions, masked and each once, for a person to accept into the golden set."""
        from eco_eval.monitoring.online.evaluate import Online

        added = Online(step.current, step.store).propose(_day(step))
        pending = list_proposals(step.store, ecosystem.name)
        most_often = table(proposal_rows(pending[:ROWS_SHOWN]))
        return Result({"new": added, "pending": len(pending), "most often flagged": most_often})

    online = [online_scores, proposed_cases]
    description = "Score a day's sample, and propose its flagged records as cases. It fails on poor answers."
    online_job = job_of(ecosystem, "online", [traffic, *online], description, tags={})
    sensor = traffic_sensor(ecosystem, days, online_job)
    return dg.Definitions.merge(watching, dg.Definitions(assets=online, jobs=[online_job], sensors=[sensor]))


def _days(settings: MonitoringConfig, including: date | None) -> dg.TimeWindowPartitionsDefinition:
    """Today is one of them, so that traffic is scored as it comes. No traffic is read: loading must stay quick."""
    today = settings.today()
    including = including or today
    return dg.DailyPartitionsDefinition(
        start_date=min(settings.first_day(), including, today).isoformat(),
        timezone=settings.timezone,
        end_offset=1 + max((including - today).days, 0),
    )


def _day(step: Step) -> date:
    return date.fromisoformat(step.context.partition_key)


def _judged(
    step: Step, headline: str, reasons: Sequence[str], shown: Metadata, checks: Sequence[dg.AssetCheckResult]
) -> Result:
    """The state of production comes first, since the day that was checked last may be an old one."""
    state = production_state(step.current, step.store)
    lead = {
        "production": " ".join([state.headline, *state.reasons]) if state else None,
        "verdict": headline,
        "why": table([{"reason": reason} for reason in reasons]) if reasons else None,
    }
    refusal = None if all(check.passed for check in checks) else "\n".join([headline, *reasons])
    return Result(_filled(lead | shown), checks=checks, refusal=refusal)


def _filled(shown: Metadata) -> Metadata:
    return {name: value for name, value in shown.items() if value is not None}


def _of_drift(report: DriftReport) -> Metadata:
    from eco_eval.reports.plots import drift_plots

    plots = list(drift_plots(report))
    return {
        "what moved": pictures("What moved", plots) if plots else None,
        "topics that grew": table(gap_rows(report.gaps), "topic") if report.gaps else None,
        "monitors": table(monitor_rows(report.monitors), "monitor", "finding"),
        "releases": table(release_rows(report.releases), "release") if report.releases else None,
        **{result.label: result.statistic for result in report.monitors},
        "window": str(report.window),
        "reference": str(report.reference),
        "notes": " ".join(report.notes) or None,
    }


def _of_online(day: OnlineDay) -> Metadata:
    means: Metadata = {f"mean {name}": trend.mean for name, trend in day.metrics.items()}
    counts = {"sampled": day.sampled, "flagged": day.flagged, "errors": day.errors, "flagged by": day.reasons}
    return means | counts | {"first error": day.first_error, "notes": " ".join(day.notes) or None}


def _drift_checks(report: DriftReport, monitors: Sequence[str]) -> list[dg.AssetCheckResult]:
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
    return [*found, _enough_data(report.reasons if report.status == "insufficient_data" else lacking, report.window)]


def _enough_data(why_not: Sequence[str], span: Span) -> dg.AssetCheckResult:
    return _check(ENOUGH_DATA, why_not, str(span))


def _online_checks(day: OnlineDay) -> list[dg.AssetCheckResult]:
    limits = ", ".join(f"{name} {threshold:g}" for name, threshold in day.thresholds.items())
    return [
        _check("thresholds", in_words([each for each in day.shortfalls if not each.release]), limits or "None is set."),
        _check("new_release", in_words([each for each in day.shortfalls if each.release]), ", ".join(day.releases)),
        _check("scored", day.unmeasured, f"{day.sampled:,} of {day.records:,} records were sampled."),
    ]


def _check(name: str, problems: Sequence[str], otherwise: str) -> dg.AssetCheckResult:
    description = markdown_text(" ".join(problems) or otherwise)
    return dg.AssetCheckResult(check_name=name, passed=not problems, description=description)
