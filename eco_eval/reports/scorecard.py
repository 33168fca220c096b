"""The scorecard, the comparison and the gate's answer, for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from eco_eval.gate.decision import Decision
from eco_eval.gate.rules import regressions_to_tell
from eco_eval.golden.case import EXPECTED
from eco_eval.plan.thresholds import TOOL_METRICS
from eco_eval.providers.session import CONFIGURED, REPORTED, UNKNOWN, Usage
from eco_eval.reports.classes import tables_of
from eco_eval.reports.tables import comparison_rows, metric_rows, slice_rows
from eco_eval.reports.terminal import plain, table
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Metric, Scorecard
from eco_eval.run.records import SmokeResult
from eco_eval.wording import counted, some

MOST_SLICES = 12
MOST_REPEATS = 8


def decision_view(decision: Decision) -> Iterator[RenderableType]:
    if decision.scorecard:
        yield from _scorecard_view(decision.scorecard)
        yield ""
    for comparison in decision.baselines:
        if comparison.metrics or comparison.obstacle:
            yield from comparison_view(comparison)
            yield ""
    yield from verdict_view(decision)


def verdict_view(decision: Decision) -> Iterator[RenderableType]:
    gate = decision.gate
    yield plain(
        decision.headline, "bold " + ("red" if not gate.allow_deploy else "yellow" if gate.reasons else "green")
    )
    for reason in gate.reasons[1:]:
        yield plain(f"  - {reason}")
    yield from (plain(text, "yellow") for text in decision.further_caveats)
    if decision.changes:
        yield plain(f"Changed since the champion's promotion: {'; '.join(decision.changes)}.", "yellow")


def comparison_view(comparison: Comparison) -> Iterator[RenderableType]:
    baseline = comparison.baseline
    if baseline == comparison.challenger:  # a file or variable that the code reads is no part of the key
        baseline = f"the evaluation {comparison.baseline_evaluation.rpartition('/')[2]}"
    yield plain(f"{comparison.challenger} against {baseline}, on {comparison.cases} shared cases", "bold")
    if comparison.metrics:
        yield table(comparison_rows(comparison))
        yield plain('"detects" is the smallest drop that these cases would catch four times in five.', "dim")
    for each in regressions_to_tell(comparison):
        if each.label or each.newest_only:
            yield plain(f"Regressed: {each.name}, from {each.found.baseline:.3f} to {each.found.challenger:.3f}", "red")
    for title, names in {
        "Newly broken": comparison.broken,
        "Newly fixed": comparison.fixed,
        "Removed cases": comparison.removed,
        "Edited cases": comparison.edited,
    }.items():
        if names:
            yield plain(f"{title}: {some(names)}")
    for name, why in comparison.unpaired.items():
        yield plain(f"{name} is not compared: {why}.", "yellow")
    if comparison.obstacle and not comparison.same_system:
        yield plain(f"No comparison: {comparison.obstacle}.", "yellow")


def smoke_view(smoke: SmokeResult) -> Iterator[RenderableType]:
    if smoke.passed:
        yield plain(f"Smoke gate passed: {smoke.cases} of {smoke.cases} cases.", "bold green")
        return
    yield table([{"case": name, "why": why} for name, why in smoke.failures.items()][:50])
    yield plain(f"Smoke gate failed: {len(smoke.failures)} of {smoke.cases} cases.", "bold red")


def _scorecard_view(scorecard: Scorecard) -> Iterator[RenderableType]:
    yield plain(f"{scorecard.ecosystem} {scorecard.candidate}: {shape_of(scorecard)}", "bold")
    yield table(metric_rows(scorecard))
    sliced = [name for name, metric in scorecard.metrics.items() if metric.slices]
    # Only each scorer's headline metric and those with a threshold, so that the table fits the screen.
    headlines = {stored.metrics[0] for stored in scorecard.scores}
    shown = [name for name in sliced if name in headlines or scorecard.metrics[name].threshold is not None][:5]
    for label in dict.fromkeys(label for name in shown for label in scorecard.metrics[name].slices):
        if not label.startswith(EXPECTED) and 1 < len(rows := slice_rows(scorecard, label, shown)) <= MOST_SLICES:
            yield from ("", table(rows))
    for title, rows in tables_of(scorecard.metrics).items():
        yield from ("", plain(title, "bold"), table(rows))
    yield ""
    yield from map(plain, facts(scorecard))
    yield from (plain(note, "yellow") for note in scorecard.notes)


def shape_of(scorecard: Scorecard) -> str:
    """How much was measured, and whether that is less than the whole golden set."""
    shape = f"{scorecard.cases:,} cases × {counted(scorecard.replicates, 'replicate')}"
    if scorecard.stopped_early:
        return f"{shape} (stopped early: these scores are a sample's, not the whole set's)"
    return f"{shape} (preview)" if scorecard.preview else shape


def _as_reported(figure: str | None, metric: Metric) -> str:
    gaps = f" ({metric.errors:,} of {metric.errors + metric.scored:,} outputs gave none)" if metric.errors else ""
    return f"{figure}{gaps}" if figure else "not reported"


def facts(scorecard: Scorecard) -> Iterator[str]:
    """The lines that stand below the table of scores: missed cases, the judge, latency and cost."""
    if scorecard.calls_saved:
        yield f"The verdict needed {scorecard.calls_saved:,} fewer calls of the target than 3 replicates of every case"
    if failing := [name for name, rate in scorecard.miss_rate.items() if rate == 1]:
        yield f"{'Missed in every replicate' if scorecard.replicates > 1 else 'Missed'}: {some(failing)}"
    if scorecard.causes:
        yield f"Why cases were missed: {', '.join(f'{count:,} {cause}' for cause, count in scorecard.causes.items())}"
    if scorecard.flaky:
        yield f"Flaky: {some(scorecard.flaky)} ({scorecard.always_pass:.0%} of cases pass on every replicate)"
    for name in (stored.metrics[0] for stored in scorecard.scores):
        chances = scorecard.metrics[name].pass_k
        if len(set(chances.values())) > 1:
            shown = [f"k={k}: {chance:.0%}" for k, chance in chances.items()][:MOST_REPEATS]
            yield f"Cases on which {name} passes k times in a row (pass_k): {', '.join(shown)}"
    for name, metric in scorecard.metrics.items():
        if metric.longer_won is not None:
            yield f"On {name}, the longer answer won {metric.longer_won:.0%} of the pairs that the judge decided"
    yield from (f"For example, {miss}" for miss in scorecard.example_misses)
    if scorecard.target_errors:
        calls = scorecard.cases * scorecard.replicates
        yield f"Target errors: {scorecard.target_errors} of {calls}, counted as misses ({scorecard.first_target_error})"
    if scorecard.smoke:
        yield f"Smoke gate: {scorecard.smoke.cases - len(scorecard.smoke.failures)} of {scorecard.smoke.cases} passed"
    if scorecard.interpreter:
        yield f"Python: {scorecard.interpreter}"
    if judge := scorecard.judge:
        yield f"Judge: {judge.revision or judge.model}. {judge.reason[:1].upper()}{judge.reason[1:]}"
    if agreement := scorecard.agreement:
        accuracy = "not measurable" if agreement.balanced_accuracy is None else f"{agreement.balanced_accuracy:.2f}"
        yield f"Against {agreement.labels} labels by people, the judge's balanced accuracy is {accuracy}"
        for name, corrected in agreement.corrected.items():
            low, high = corrected.interval
            yield f"Corrected for the judge's bias, {name} is {corrected.value:.3f} (95%: {low:.3f} to {high:.3f})"
        yield from agreement.notes
    latency, tail, cost = (scorecard.resources[name].median for name in ("latency", "latency_p95", "cost"))
    took = None if latency is None else f"{latency * 1000:,.1f} ms on average, p95 {(tail or 0) * 1000:,.1f} ms"
    paid = None if cost is None else f"{cost:.4g} a call"
    resources = scorecard.resources
    yield f"Latency: {_as_reported(took, resources['latency'])}. Cost: {_as_reported(paid, resources['cost'])}"
    if (first_token := scorecard.resources.get("time_to_first_token")) and first_token.median is not None:
        yield f"Time to the first token: {first_token.median * 1000:,.1f} ms on average"
    if counts := [(name, scorecard.resources[name].mean) for name in TOOL_METRICS if name in scorecard.resources]:
        averages = (f"{name.replace('_', ' ')} {mean:.3g}" for name, mean in counts if mean is not None)
        yield f"Tool use in an average case: {', '.join(averages) or 'no calls reported'}"
    for role, used in scorecard.usage.items():
        if used.input_tokens or used.output_tokens or used.cached or used.cost:
            cached = f" ({used.cached_tokens:,} from the provider's cache)" if used.cached_tokens else ""
            tokens = f"{used.input_tokens:,} tokens in{cached}, {used.output_tokens:,} out"
            yield f"{role.capitalize()} usage: {used.calls:,} calls, {used.cached:,} cached, {tokens}{_spent(used)}"


def _spent(used: Usage) -> str:
    named = {CONFIGURED: "at the configured price", REPORTED: "as reported"}
    sources = [named.get(source, f"at the list price in {source}") for source in sorted(used.prices - {UNKNOWN})]
    if UNKNOWN in used.prices and not sources:
        return ", cost unknown"
    if not (sources or used.cost):
        return ""
    rest = ", and some calls of unknown cost" if UNKNOWN in used.prices else ""
    return f", cost {used.cost:.4g} {' and '.join(sources)}".rstrip() + rest
