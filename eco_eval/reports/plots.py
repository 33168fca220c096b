"""Plots as SVG text, for Dagster's metadata, the dashboard and reports. Every label is escaped."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from eco_eval.monitoring.records import DriftReport, Gap, MonitorResult, OnlineDay
from eco_eval.reports.blocks import CONTROL_CODES
from eco_eval.wording import shortened

WIDTH, LEFT, RIGHT = 640, 52, 596
GREY, BLUE, GREEN, RED, INK = "#9aa5b1", "#2563eb", "#1a7f4b", "#dc2626", "#1f2933"
LINE_COLOURS = (BLUE, "#d97706", "#059669", "#7c3aed", "#0891b2", "#be185d", "#4d7c0f", "#52606d")
LONGEST_LABEL = 34
Point = tuple[float | None, bool]
"""A value, if there is one, and whether to mark it as an alarm."""
CELL, LETTER, GAP, SLANT = 52, 7.5, 10, 0.71


def paired_bars(title: str, rows: Sequence[tuple[str, float, float]]) -> str:
    """For each label, its share of the reference and of the window."""
    left, top, step = 230, 52, 28
    scale = (WIDTH - left - 60) / (max((share for row in rows for share in row[1:]), default=0) or 1)
    parts = list(_legend({"reference": GREY, "window": BLUE}, left))
    for index, (label, *shares) in enumerate(rows):
        y = top + index * step
        parts.append(_text(left - 8, y + 15, shortened(label, LONGEST_LABEL), anchor="end"))
        for share, colour, offset in zip(shares, (GREY, BLUE), (0, 12), strict=True):
            parts.append(f'<rect x="{left}" y="{y + offset}" width="{share * scale:.1f}" height="11" fill="{colour}"/>')
            parts.append(_text(left + share * scale + 4, y + offset + 9.5, f"{share:.1%}", size=10))
    return _svg(title, top + len(rows) * step + 6, parts)


def lines(title: str, labels: Sequence[str], series: Mapping[str, Sequence[Point]]) -> str:
    """One line for each series, with a point for each label. A missing value leaves a gap."""
    left, right, top, bottom = LEFT, RIGHT, 54, 190
    highest = max((value or 0 for points in series.values() for value, _ in points), default=0) or 1
    step = (right - left) / max(len(labels) - 1, 1)
    colours = {name: LINE_COLOURS[index % len(LINE_COLOURS)] for index, name in enumerate(series)}
    parts = list(_legend(colours, left)) if len(series) > 1 else []
    parts += _grid(top, bottom, 0, highest, ",.0f" if highest >= 20 else ".2g")
    for index in range(0, len(labels), len(labels) // 7 + 1):
        parts.append(_text(left + index * step, bottom + 18, labels[index], anchor="middle", size=11))
    for name, points in series.items():
        path, dots, pen = "", [], "M"
        for index, (value, alarm) in enumerate(points):
            if value is not None:
                x, y = left + index * step, bottom - value / highest * (bottom - top)
                path += f"{pen}{x:.1f} {y:.1f}"
                look = f'r="5" fill="{RED}"' if alarm else f'r="2.5" fill="{colours[name]}"'
                dots.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" {look}/>')
            pen = "M" if value is None else "L"
        parts += [f'<path d="{path}" fill="none" stroke="{colours[name]}" stroke-width="1.5"/>', *dots]
    return _svg(title, bottom + 30, parts)


def data_url(svg: str) -> str:
    """The plot as a URL, for an `<img>` or a Markdown image."""
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()


def _grid(top: int, bottom: int, low: float, high: float, spec: str) -> Iterator[str]:
    for y, value in ((bottom, low), ((top + bottom) / 2, (low + high) / 2), (top, high)):
        yield f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#e4e7eb"/>' + _text(LEFT - 8, y + 4, f"{value:{spec}}", "end")


def _legend(colours: Mapping[str, str], x: float) -> Iterator[str]:
    for name, colour in colours.items():
        label = shortened(name, LONGEST_LABEL)
        yield f'<rect x="{x}" y="31" width="10" height="10" fill="{colour}"/>' + _text(x + 14, 40, label)
        x += 30 + 6.5 * len(label)


def _escaped(text: str) -> str:
    return escape(CONTROL_CODES.sub("", text))


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12, turn: int = 0) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}"' + (f' transform="rotate({turn} {x:.1f} {y:.1f})"' if turn else "")
    return f'<text {place} text-anchor="{anchor}" font-size="{size}">{_escaped(text)}</text>'


def _svg(title: str, height: int, parts: Sequence[str], width: int = WIDTH) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'role="img" aria-label="{_escaped(title)}" font-family="sans-serif" fill="{INK}">'
        f'<rect width="{width}" height="{height}" fill="white"/>{_text(8, 20, title, size=14)}{"".join(parts)}</svg>'
    )


def scatter(title: str, axis: str, points: Sequence[tuple[str, float, float, str]]) -> str:
    """Labelled points, each a label, an amount on the `axis`, a score and a colour."""
    left, right, top, bottom = LEFT, RIGHT, 44, 220
    widest, scores = max(x for _, x, _, _ in points) or 1, [y for _, _, y, _ in points]
    low, high = max(min(scores) - 0.05, 0), min(max(scores) + 0.05, 1)
    parts = [_text((left + right) / 2, bottom + 36, axis, anchor="middle")]
    parts += _grid(top, bottom, low, high, ".2f")
    for share in (0, 0.5, 1):
        parts.append(_text(left + share * (right - left), bottom + 18, f"{share * widest:.2g}", anchor="middle"))
    labels: dict[tuple[int, int], list[str]] = {}  # those of neighbouring points are written together
    for label, amount, score, colour in sorted(points, key=lambda point: point[3] == BLUE):
        x, y = left + amount / widest * (right - left), bottom - (score - low) / (high - low) * (bottom - top)
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{colour}"/>')
        near = next((at for at in labels if abs(at[0] - x) < 2 * GAP and abs(at[1] - y) < GAP), (round(x), round(y)))
        labels.setdefault(near, []).append(label)
    parts += [_text(x, y - GAP, " ".join(sorted(names)), anchor="middle") for (x, y), names in labels.items()]
    return _svg(title, bottom + 46, parts)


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


def confusion_svg(confusion: Mapping[str, Mapping[str, float]]) -> str:
    """Expected lanes down the side, chosen ones along the top. A cell is shaded by its share of its row."""
    columns = list(next(iter(confusion.values())))
    names = min(max(map(len, [*confusion, *columns])), LONGEST_LABEL) * LETTER
    left, top, half = round(names) + 2 * GAP, round(names * SLANT) + 5 * GAP, CELL // 2
    parts = [
        _text(left + column * CELL + half, top - GAP, shortened(chosen, LONGEST_LABEL), turn=-45)
        for column, chosen in enumerate(columns)
    ]
    for row, (expected, counts) in enumerate(confusion.items()):
        y, total = top + row * CELL, sum(counts.values())
        parts.append(_text(left - GAP, y + half + 4, shortened(expected, LONGEST_LABEL), anchor="end"))
        for column, (chosen, count) in enumerate(counts.items()):
            x, shade = left + column * CELL, 0.1 + 0.55 * count / total if count else 0
            look = f'fill="{GREEN if chosen == expected else RED}" fill-opacity="{shade:.2f}" stroke="#d0d7de"'
            parts.append(f'<rect x="{x}" y="{y}" width="{CELL}" height="{CELL}" {look}/>')
            parts.append(_text(x + half, y + half + 4, f"{round(count, 1):g}" if count else "", anchor="middle"))
    width = max(left + CELL * len(columns) + round(names * SLANT), WIDTH // 2 + CELL)
    return _svg("Expected down the side, routed to along the top", top + CELL * len(confusion) + GAP, parts, width)
