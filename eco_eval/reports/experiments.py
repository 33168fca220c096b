"""Sweeps, router modes and prompt searches, as text and tables."""

from collections.abc import Iterator
from itertools import islice

from eco_eval.experiments.records import Mode, PromptProposal, RoutingReport, Sweep
from eco_eval.reports.blocks import Block, Line, Rows, Tone, formatted
from eco_eval.reports.plots import BLUE, GREY, INK, scatter
from eco_eval.wording import some, told_apart

CASES_IN_TERMINAL, VARIANTS_IN_TERMINAL = 10, 16
COLOURS = {"recommended": BLUE, "unbeaten": INK, "dropped": GREY, "failed": GREY, "blocked": GREY}
MOST_LANES_ACROSS = 12
MOST_SLICES, LONGEST_PROMPT = 24, 56
DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "soft"}


def sweep_blocks(sweep: Sweep) -> Iterator[Block]:
    yield Line(f"{sweep.ecosystem} {sweep.candidate}: {calls_line(sweep)}", "title")
    yield variant_rows(sweep)
    disputed = [row for row in grid_rows(sweep, CASES_IN_TERMINAL) if len(set(row.values()) - {""}) > 2]
    if disputed and len(sweep.variants) <= VARIANTS_IN_TERMINAL:
        yield f"\nThe cases on which they differ most ({sweep.metric}):"
        yield disputed
    yield from (
        Line(f"{each.name}: {each.why}", "bad") for each in sweep.variants if each.status in ("failed", "blocked")
    )
    yield from (Line(note, "warn") for note in sweep.notes)
    yield Line(f"\n{sweep.headline}", "bad" if sweep.recommended is None else "good", strong=True)
    yield from (f"  {step}" for step in sweep.adopt)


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
            sweep.metric: formatted(each.quality),
            "cost a call": formatted(each.cost, ".3g"),
            "latency": f"{each.latency * 1000:,.1f} ms",
            "cases": f"{each.cases:,}",
            "calls": f"{each.calls:,}",
        }
        for number, each in enumerate(sweep.variants, 1)
    ]


def grid_rows(sweep: Sweep, most: int) -> Rows:
    return [
        {"case": case} | {f"#{n}": formatted(score, ".2f") for n, score in enumerate(scores, 1)}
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


def routing_blocks(report: RoutingReport) -> Iterator[Block]:
    yield Line(f"{report.ecosystem}: {report.turns:,} turns × {report.replicates}", "title")
    for name, mode in report.modes.items():
        yield from ("", Line(f"Mode {name}", "title"), lane_rows(mode))
    for rows in (slice_rows(report)[:MOST_SLICES], mode_rows(report), pair_rows(report)):
        yield from ("", rows) if rows else ()
    yield ""
    yield from (Line(note, "warn") for note in report.notes)
    yield Line(report.headline, "good", strong=True)


def _share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def _with_margin(value: float, margin: float, spec: str) -> str:
    return f"{value:{spec}}" + (f" ({margin:+{spec}})" if margin else "")


def attempt_rows(proposal: PromptProposal) -> Rows:
    labels = told_apart([proposal.served, *(attempt.prompt for attempt in proposal.attempts)], LONGEST_PROMPT)
    return [
        {
            "#": str(number),
            "prompt": labels[attempt.prompt],
            "training score": formatted(attempt.score),
            "cases": str(attempt.cases or ""),
            "fate": attempt.fate + (f": {attempt.why}" if attempt.why else ""),
        }
        for number, attempt in enumerate(proposal.attempts, 1)
    ]


def proposal_blocks(proposal: PromptProposal) -> Iterator[Block]:
    splits = ", ".join(f"{size:,} {name}" for name, size in proposal.splits.items())
    yield Line(f"{proposal.ecosystem}: serving.{proposal.key} against {proposal.metric} ({splits})", "title")
    yield attempt_rows(proposal)
    calls = ", ".join(f"{used.calls:,} {role}" for role, used in proposal.usage.items() if used.calls)
    cost = sum(used.cost for used in proposal.usage.values())
    yield Line(f"Searched on {proposal.created:%Y-%m-%d %H:%M} UTC. Calls: {calls}. Cost: {cost:.4g}.\n", "soft")
    if lift := proposal.lift:
        yield from (Line(line, DIFF_TONES.get(line[:1], "")) for line in proposal.diff.splitlines())
        yield (
            f"\nLift {lift.gain:+.3f}, 95% interval {lift.interval_text}; p must be at most {lift.p_needed:.2g}. "
            f"This test split finds a gain of about {lift.detectable:.2f} or more."
        )
        for verb, names in (("Fixed", lift.fixed), ("Broke", lift.broken)):
            yield f"{verb} {len(names)}" + (f": {some(names)}" if names else "")
    yield from (Line(note, "warn") for note in proposal.notes)
    yield Line(proposal.headline, "good" if proposal.recommended else "", strong=True)
    if proposal.recommended:
        yield f"It is {proposal.uri} in MLflow. To use it, put it in serving.{proposal.key}, then run and promote."
    else:
        yield "Keep the served prompt. Running this again gives the same result. Change --rounds for a new search."
