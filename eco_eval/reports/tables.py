"""Results as rows of plain text, for every report that shows a table."""

from collections.abc import Mapping, Sequence

from eco_eval.promotion.ledger import Move
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Metric, Scorecard, Slice
from eco_eval.stats.better import Difference

Rows = list[dict[str, str]]


def metric_rows(scorecard: Scorecard) -> Rows:
    return [
        {
            "metric": name,
            "median": with_band(metric),
            "judged by its mean": _worse_mean(metric),
            "95% over cases": f"{metric.interval[0]:.2f} to {metric.interval[1]:.2f}" if metric.interval else "",
            "threshold": ""
            if metric.threshold is None
            else f"{'≤' if metric.lower_is_better else '≥'} {metric.threshold:g}",
            "verdict": (metric.verdict or "").replace("_", " "),
            "cases": f"{metric.cases} of {scorecard.cases}" if 0 < metric.cases < scorecard.cases else "",
            "errors": f"{metric.errors} of {metric.errors + metric.scored}" if metric.errors else "",
        }
        for name, metric in scorecard.metrics.items()
    ]


def _worse_mean(metric: Metric) -> str:
    """A verdict goes by the worse of the median and the mean, so the mean is shown when it is that."""
    if metric.threshold is None or metric.median is None:
        return ""
    digits = ".3f" if metric.interval else ".3g"
    return "" if (mean := f"{metric.cautious:{digits}}") == f"{metric.median:{digits}}" else mean


def slice_rows(scorecard: Scorecard, label: str, metrics: list[str]) -> Rows:
    slices = {name: scorecard.metrics[name].slices.get(label, {}) for name in metrics}
    values = sorted({value for by_value in slices.values() for value in by_value})
    return [
        {label: value, "cases": str(max(by[value].cases for by in slices.values() if value in by))}
        | {name: _slice_text(by[value], scorecard.replicates) if value in by else "" for name, by in slices.items()}
        for value in values
    ]


def _slice_text(found: Slice, replicates: int) -> str:
    text = f"{found.median:.2f} ± {found.band:.2f}" if replicates > 1 else f"{found.median:.2f}"
    return f"{text} {found.verdict.replace('_', ' ')}" if found.verdict else text


def comparison_rows(comparison: Comparison) -> Rows:
    return [
        {
            "metric": name,
            "baseline": f"{found.baseline:.3f}",
            "change": f"{found.difference:+.3f}",
            "95% interval": f"{found.interval[0]:+.3f} to {found.interval[1]:+.3f}" if found.interval else "",
            "p": f"{found.p_value:.2g}",
            "detects": f"{found.detectable:.2f}",
            "tolerance": f"{found.tolerance:g}" if found.tolerance else "",
            "finding": _finding(found),
        }
        for name, found in comparison.metrics.items()
    ]


def _finding(found: Difference) -> str:
    return "regressed" if found.regressed else "tolerated" if found.tolerated else "better" if found.improved else ""


def history_rows(moves: list[Move]) -> Rows:
    return [
        {
            "when (UTC)": f"{move.at:%Y-%m-%d %H:%M}",
            "move": {"refuse": "refused", "rollback": "rolled back"}.get(move.action, f"to {move.stage}"),
            "version": str(move.version or ""),
            "candidate": move.candidate,
            "why": "; ".join(move.reasons),
        }
        for move in moves
    ]


def filled_columns(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """The columns that have a value in at least one row."""
    return [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]


def with_band(metric: Metric) -> str:
    if metric.median is None:
        return "not measured" if metric.errors else "not applicable"
    digits = ".3f" if metric.interval else ".3g"
    noise = f"± {metric.band:{digits}}" if len(metric.replicates) > 1 else "(noise not measured)"
    return f"{metric.median:{digits}} {noise}"
