"""A router's modes side by side: as rows for any report, and for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from eco_eval.experiments.routing.records import Mode, RoutingReport
from eco_eval.reports.tables import Rows
from eco_eval.reports.terminal import plain, table

MOST_LANES_ACROSS = 12
MOST_SLICES = 24


def mode_rows(report: RoutingReport) -> Rows:
    lenient = any(mode.strict_accuracy != mode.accuracy for mode in report.modes.values())
    return [
        {
            "mode": name,
            "accuracy": f"{mode.accuracy:.1%}" + (f" ± {mode.band:.1%}" if mode.band else ""),
            "95% over turns": f"{mode.interval[0]:.1%} to {mode.interval[1]:.1%}",
            "first lane only": f"{mode.strict_accuracy:.1%}" if lenient else "",
            "needed a model": f"{mode.model_share:.1%}",
            "cost per 1,000": _with_margin(mode.cost * 1000, mode.marginal_cost * 1000, ",.4g"),
            "ms a turn": _with_margin(mode.latency * 1000, mode.marginal_latency * 1000, ",.1f"),
            "p95 ms": f"{mode.latency_p95 * 1000:,.1f}",
        }
        for name, mode in report.modes.items()
    ]


def lane_rows(mode: Mode) -> Rows:
    """The confusion matrix, with each lane's precision and recall. Too many lanes leave only those two."""
    across = len(mode.lanes) <= MOST_LANES_ACROSS
    return [
        {"expected": name}
        | {f"→ {chosen}": f"{round(count, 1) or '·'}".removesuffix(".0") for chosen, count in row.items() if across}
        | {"precision": _share(mode.lanes[name].precision), "recall": _share(mode.lanes[name].recall)}
        for name, row in mode.confusion.items()
    ]


def pair_rows(report: RoutingReport) -> Rows:
    return [
        {
            "costlier": pair.dearer,
            "cheaper": pair.cheaper,
            "difference": f"{pair.difference:+.1%}",
            "95% interval": f"{pair.interval[0]:+.1%} to {pair.interval[1]:+.1%}" if pair.interval else "",
            "p": f"{pair.p_value:.2g}",
            "detects": f"{pair.detectable:.1%}",
            "finding": f"{pair.winner} is better" if pair.winner else "tie",
        }
        for pair in report.pairs
    ]


def slice_rows(report: RoutingReport) -> Rows:
    """Every mode has the same slices."""
    return [
        {"slice": f"{label}: {value}", "turns": str(found.cases)}
        | {f"in {name}": f"{mode.slices[label][value].median:.1%}" for name, mode in report.modes.items()}
        for label, values in report.modes[report.recommended].slices.items()
        for value, found in values.items()
    ]


def routing_view(report: RoutingReport) -> Iterator[RenderableType]:
    yield plain(f"{report.ecosystem}: {report.turns:,} turns × {report.replicates}", "bold")
    for name, mode in report.modes.items():
        yield from ("", plain(f"Mode {name}", "bold"), table(lane_rows(mode)))
    for rows in (slice_rows(report)[:MOST_SLICES], mode_rows(report), pair_rows(report)):
        yield from ("", table(rows)) if rows else ()
    yield ""
    yield from (plain(note, "yellow") for note in report.notes)
    yield plain(report.headline, "bold green")


def _share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def _with_margin(value: float, margin: float, spec: str) -> str:
    return f"{value:{spec}}" + (f" ({margin:+{spec}})" if margin else "")
