"""What moved, and how the monitors and online scores went over time, as SVG."""

from collections.abc import Sequence

from eco_eval.monitoring.records import DriftReport, Gap, MonitorResult, OnlineDay
from eco_eval.reports.plots import Point, lines, paired_bars


def bins_plot(result: MonitorResult) -> str:
    """The share of records in each bin of a PSI monitor, in the reference and now."""
    rows = [(each.label, each.reference, each.current) for each in result.bins]
    return paired_bars(f"{result.label}: share of records in each bin", rows)


def gaps_plot(gaps: Sequence[Gap]) -> str:
    return paired_bars("Topics that grew", [(gap.label, gap.reference_share, gap.current_share) for gap in gaps])


def drift_plots(report: DriftReport) -> list[str]:
    """The plots that explain one report: the topics that grew, and the bins of each PSI monitor that tripped."""
    moved = [bins_plot(result) for result in report.monitors if result.tripped and result.bins]
    return [gaps_plot(report.gaps), *moved] if report.gaps else moved


def monitor_trends(reports: Sequence[DriftReport]) -> dict[str, str]:
    """For each monitor, its statistic by day and language. Days on which it tripped are red."""
    series: dict[str, dict[str, list[Point]]] = {}
    for index, report in enumerate(reports):
        for result in report.monitors:
            if result.statistic is not None:
                by_language = series.setdefault(result.monitor, {})
                points = by_language.setdefault(result.language or "all", [(None, False)] * len(reports))
                points[index] = result.statistic, result.tripped
    days = [str(report.day) for report in reports]
    return {monitor: lines(monitor, days, by_language) for monitor, by_language in series.items()}


def online_plot(days: Sequence[OnlineDay]) -> str:
    names = dict.fromkeys(name for day in days for name in day.metrics)
    series = {
        name: [
            (
                day.metrics[name].mean if name in day.metrics else None,
                any(each.metric == name for each in day.shortfalls),
            )
            for day in days
        ]
        for name in names
    }
    return lines("Online scores of the random sample", [str(day.day) for day in days], series)
