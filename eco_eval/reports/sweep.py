"""A sweep, for the terminal and as one HTML page."""

from collections.abc import Iterator
from itertools import islice

from rich.console import RenderableType

from eco_eval.experiments.sweep.records import Sweep
from eco_eval.reports.plots import BLUE, GREY, INK, data_url, scatter
from eco_eval.reports.tables import Rows
from eco_eval.reports.terminal import plain, table

CASES_IN_TERMINAL, CASES_ON_PAGE, VARIANTS_IN_TERMINAL = 10, 500, 16
COLOURS = {"recommended": BLUE, "unbeaten": INK, "dropped": GREY, "failed": GREY, "blocked": GREY}


def sweep_view(sweep: Sweep) -> Iterator[RenderableType]:
    yield plain(f"{sweep.ecosystem} {sweep.candidate}: {calls_line(sweep)}", "bold")
    yield table(variant_rows(sweep))
    disputed = [row for row in grid_rows(sweep, CASES_IN_TERMINAL) if len(set(row.values()) - {""}) > 2]
    if disputed and len(sweep.variants) <= VARIANTS_IN_TERMINAL:
        yield plain(f"\nThe cases on which they differ most ({sweep.metric}):")
        yield table(disputed)
    yield from (
        plain(f"{each.name}: {each.why}", "red") for each in sweep.variants if each.status in ("failed", "blocked")
    )
    yield from (plain(note, "yellow") for note in sweep.notes)
    yield plain(f"\n{sweep.headline}", "bold red" if sweep.recommended is None else "bold green")
    yield from (plain(f"  {step}") for step in sweep.adopt)


def sweep_page(sweep: Sweep) -> str:
    """The sweep as one HTML file, which has no script and fetches nothing."""
    from eco_eval.reports.html import STYLE_SHEET, templates

    page = templates().get_template("sweep_report.html")
    return page.render(**sweep_context(sweep), style=STYLE_SHEET.read_text("utf-8"))


def sweep_context(sweep: Sweep) -> dict[str, object]:
    """What the template sweep.html shows."""
    plots, grid = [*map(data_url, sweep_plots(sweep))], list(islice(sweep.grid.items(), CASES_ON_PAGE))
    return {"sweep": sweep, "calls": calls_line(sweep), "rows": variant_rows(sweep), "plots": plots, "grid": grid}


def calls_line(sweep: Sweep) -> str:
    return (
        f"{len(sweep.variants)} variants in {sweep.calls:,} calls, where the full grid takes {sweep.full_grid_calls:,}"
    )


def variant_rows(sweep: Sweep) -> Rows:
    return [
        {
            "#": str(number),
            "variant": each.name,
            "status": each.status,
            sweep.metric: "" if each.quality is None else f"{each.quality:.3f}",
            "cost a call": "" if each.cost is None else f"{each.cost:.3g}",
            "latency": f"{each.latency * 1000:,.1f} ms",
            "cases": f"{each.cases:,}",
            "calls": f"{each.calls:,}",
        }
        for number, each in enumerate(sweep.variants, 1)
    ]


def grid_rows(sweep: Sweep, most: int) -> Rows:
    return [
        {"case": case} | {f"#{n}": "" if score is None else f"{score:.2f}" for n, score in enumerate(scores, 1)}
        for case, scores in islice(sweep.grid.items(), most)
    ]


def sweep_plots(sweep: Sweep) -> Iterator[str]:
    """Quality against cost, and against latency. A point has its variant's number."""
    for name, axis in (("cost", "cost of a call"), ("latency", "seconds a call")):
        points = [
            (f"#{number}", amount, each.quality, COLOURS[each.status])
            for number, each in enumerate(sweep.variants, 1)
            if (amount := getattr(each, name)) is not None and each.quality is not None
        ]
        if points:
            yield scatter(f"{sweep.metric} against {name}", axis, points)
