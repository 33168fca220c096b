"""A run's verdict, its scorecard and its comparisons, as text and tables."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from eco_eval.gate.decision import Decision
from eco_eval.gate.estimate import RunEstimate
from eco_eval.golden.case import EXPECTED
from eco_eval.messages import IN_THE_TERMINAL, Message, Steps
from eco_eval.plan.plan import TOOL_METRICS
from eco_eval.providers.session import CONFIGURED, REPORTED, UNKNOWN, Usage
from eco_eval.reports.blocks import Block, Line, Rows, Tone
from eco_eval.reports.classes import tables_of
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Metric, Scorecard, Slice
from eco_eval.results.thresholds import figure_of
from eco_eval.run.records import SmokeResult
from eco_eval.stats.better import Difference
from eco_eval.wording import counted, some

MOST_SLICES, SLICED_METRICS = 12, 4
MOST_REPEATS = 8
PASSING = (None, "pass", "within_noise")
HOW_TO_COMPARE = (
    "A change is between the two means on the cases that both sides were scored on. "
    "“Detects” is the smallest drop that they would catch four times in five."
)


@dataclass(frozen=True)
class RunVerdict:
    """A decision in words. Every page, report and table takes its verdict from here."""

    decision: Decision
    is_current: bool = True
    """Whether it is the gate's answer now. What to do next is left unsaid for any other."""

    @property
    def label(self) -> str:
        return self.decision.verdict

    @property
    def tone(self) -> Tone:
        gate = self.decision.gate
        return "bad" if not gate.allow_deploy else "warn" if gate.findings else "good"

    @property
    def deciding(self) -> dict[str, bool]:
        """The metrics that were held against the run, the headline's first, and whether each regressed."""
        findings = self.decision.gate.findings
        regressed = {each.metric for each in findings if each.kind == "regression"}
        return {each.metric: each.metric in regressed for each in findings if each.metric}

    def headline(self, steps: Steps = IN_THE_TERMINAL) -> str:
        return f"{self.label}: {self.decision.reason(steps if self.is_current else {})}"

    def further_reasons(self, steps: Steps = IN_THE_TERMINAL) -> list[str]:
        """The findings that the headline leaves out."""
        return [each.worded(steps if self.is_current else {}) for each in advice_once(self.decision.gate.findings)[1:]]


def advice_once(messages: Sequence[Message]) -> list[Message]:
    """What to do next need not be said again for the next metric."""
    steps = [each.step for each in messages]
    return [replace(each, step=None) if each.step in steps[:index] else each for index, each in enumerate(messages)]


def deciding_first(scorecard: Scorecard, deciding: Collection[str] = ()) -> list[str]:
    """Its metrics: those that were held against it, those with a threshold, each scorer's own, and then the rest."""
    gated = [name for name, metric in scorecard.metrics.items() if metric.threshold is not None]
    return in_order(scorecard.metrics, deciding, gated, [stored.metrics[0] for stored in scorecard.scores])


def metrics_across(verdicts: Sequence[RunVerdict]) -> list[str]:
    """The columns for a table of runs. The metrics that decided any of them come first."""
    deciding = [name for verdict in verdicts for name in verdict.deciding]
    cards = filter(None, (verdict.decision.scorecard for verdict in verdicts))
    return in_order(dict.fromkeys(name for card in cards for name in deciding_first(card)), deciding)


def in_order(names: Collection[str], *groups: Iterable[str]) -> list[str]:
    """The names that are in the first group, then those in the second, and so on, and then the rest."""
    return list(dict.fromkeys(name for group in (*groups, names) for name in group if name in names))


def decision_blocks(decision: Decision) -> Iterator[Block]:
    if decision.scorecard:
        yield from _scorecard_blocks(decision.scorecard, RunVerdict(decision).deciding)
        yield ""
    for comparison in decision.baselines:
        if comparison.metrics or comparison.obstacle:
            yield from comparison_blocks(comparison)
            yield ""
    yield from verdict_blocks(RunVerdict(decision))


def verdict_blocks(verdict: RunVerdict) -> Iterator[Line]:
    yield Line(verdict.headline(), verdict.tone, strong=True)
    yield from (Line(f"  - {reason}") for reason in verdict.further_reasons())
    yield from (Line(each.text, "warn") for each in verdict.decision.further_caveats)
    if changes := verdict.decision.changes:
        yield Line(f"Changed since the champion's promotion: {'; '.join(changes)}.", "warn")


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    baseline = comparison.baseline
    if baseline == comparison.challenger:  # a file or variable that the code reads is no part of the key
        baseline = f"the evaluation {comparison.baseline_evaluation.rpartition('/')[2]}"
    yield Line(f"{comparison.challenger} against {baseline}, on {comparison.cases} shared cases", "title")
    if comparison.metrics:
        yield comparison_rows(comparison)
        yield Line(HOW_TO_COMPARE, "soft")
    yield from (Line(text, "bad") for text in regressed_parts(comparison))
    for title, names in {
        "Newly broken": comparison.broken,
        "Newly fixed": comparison.fixed,
        "Removed cases": comparison.removed,
        "Edited cases": comparison.edited,
    }.items():
        if names:
            yield f"{title}: {some(names)}"
    for name, why in comparison.unpaired.items():
        yield Line(f"{name} is not compared: {why}.", "warn")
    if comparison.obstacle and not comparison.same_system:
        yield Line(f"No comparison: {comparison.obstacle}.", "warn")


def regressed_parts(comparison: Comparison) -> list[str]:
    """The regressions in a slice or in the newest run, which the table of whole metrics does not show."""
    parts = (each for each in comparison.regressions_to_tell if each.label or each.newest_only)
    return [f"Regressed: {each.name}, {each.how_far}" for each in parts]


def smoke_blocks(smoke: SmokeResult) -> Iterator[Block]:
    if smoke.passed:
        yield Line(f"Smoke gate passed: {smoke.cases} of {smoke.cases} cases.", "good", strong=True)
        return
    yield [{"case": name, "why": why} for name, why in smoke.failures.items()][:50]
    yield Line(f"Smoke gate failed: {len(smoke.failures)} of {smoke.cases} cases.", "bad", strong=True)


def _scorecard_blocks(scorecard: Scorecard, deciding: Mapping[str, bool]) -> Iterator[Block]:
    yield Line(f"{scorecard.ecosystem} {scorecard.candidate}: {shape_of(scorecard)}", "title")
    yield metric_rows(scorecard, deciding)
    shown = [name for name in deciding_first(scorecard, deciding) if scorecard.metrics[name].slices][:SLICED_METRICS]
    for label in dict.fromkeys(label for name in shown for label in scorecard.metrics[name].slices):
        if not label.startswith(EXPECTED) and 1 < len(rows := slice_rows(scorecard, label, shown)) <= MOST_SLICES:
            yield from ("", rows)
    for title, rows in tables_of(scorecard.metrics).items():
        yield from ("", Line(title, "title"), rows)
    yield ""
    yield from facts(scorecard)
    yield from (Line(note.text, "warn") for note in scorecard.notes)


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
    resources = scorecard.resources
    latency, tail, cost = (resources[name].cautious for name in ("latency", "latency_p95", "cost"))
    took = None if latency is None else f"{latency * 1000:,.1f} ms on average, p95 {(tail or 0) * 1000:,.1f} ms"
    paid = None if cost is None else f"{cost:.4g} a call"
    yield f"Latency: {_as_reported(took, resources['latency'])}. Cost: {_as_reported(paid, resources['cost'])}"
    if (first_token := resources.get("time_to_first_token")) and first_token.cautious is not None:
        yield f"Time to the first token: {first_token.cautious * 1000:,.1f} ms on average"
    if counts := [(name, resources[name].mean) for name in TOOL_METRICS if name in resources]:
        averages = (f"{name.replace('_', ' ')} {count:.3g}" for name, count in counts if count is not None)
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


def metric_rows(scorecard: Scorecard, deciding: Mapping[str, bool] = {}) -> Rows:
    metrics = {name: scorecard.metrics[name] for name in deciding_first(scorecard, deciding)}
    return [
        {
            "metric": name,
            "score": with_band(metric),
            "95% over cases": f"{metric.interval[0]:.2f} to {metric.interval[1]:.2f}" if metric.interval else "",
            "threshold": "" if metric.threshold is None else f"{'≥≤'[metric.lower_is_better]} {metric.threshold:g}",
            "verdict": "regressed"
            if deciding.get(name) and metric.verdict in PASSING
            else (metric.verdict or "").replace("_", " "),
            "cases": f"{metric.cases} of {scorecard.cases}" if 0 < metric.cases < scorecard.cases else "",
            "errors": f"{metric.errors} of {metric.errors + metric.scored}" if metric.errors else "",
        }
        for name, metric in metrics.items()
    ]


def score_of(metric: Metric | None) -> str:
    """A metric's one figure, which is the one that its verdict goes by and a headline quotes."""
    return figure_of(metric) if metric and metric.median is not None else ""


def with_band(metric: Metric) -> str:
    if metric.median is None:
        return "not measured" if metric.errors else "not applicable"
    noise = f"± {metric.band:{'.3f' if metric.interval else '.3g'}}"
    return f"{score_of(metric)} {noise if len(metric.replicates) > 1 else '(noise not measured)'}"


def slice_score(metric: Metric, part: Slice) -> float:
    return (max if metric.lower_is_better else min)(each for each in (part.median, part.mean) if each is not None)


def slice_rows(scorecard: Scorecard, label: str, metrics: list[str]) -> Rows:
    slices = {name: scorecard.metrics[name].slices.get(label, {}) for name in metrics}
    values = sorted({value for by_value in slices.values() for value in by_value})
    return [
        {label: value, "cases": str(max(by[value].cases for by in slices.values() if value in by))}
        | {name: _slice_text(scorecard.metrics[name], by[value]) if value in by else "" for name, by in slices.items()}
        for value in values
    ]


def _slice_text(metric: Metric, found: Slice) -> str:
    text = f"{slice_score(metric, found):.2f}" + (f" ± {found.band:.2f}" if len(metric.replicates) > 1 else "")
    return f"{text} {found.verdict.replace('_', ' ')}" if found.verdict else text


def comparison_rows(comparison: Comparison) -> Rows:
    """The metrics that regressed come first."""
    metrics = {name: comparison.metrics[name] for name in in_order(comparison.metrics, comparison.regressions)}
    is_partial = any(found.cases < comparison.cases for found in metrics.values())
    return [
        {
            "metric": name,
            "cases": f"{found.cases:,}" if is_partial else "",
            "baseline": f"{found.baseline:.3f}",
            "change": f"{found.difference:+.3f}",
            "95% interval": f"{found.interval[0]:+.3f} to {found.interval[1]:+.3f}" if found.interval else "",
            "p": f"{found.p_value:.2g}",
            "detects": f"{found.detectable:.2f}",
            "tolerance": f"{found.tolerance:g}" if found.tolerance else "",
            "finding": _finding(found),
        }
        for name, found in metrics.items()
    ]


def _finding(found: Difference) -> str:
    return "regressed" if found.regressed else "tolerated" if found.tolerated else "better" if found.improved else ""


def estimate_blocks(estimate: RunEstimate) -> Iterator[Block]:
    shape = f"{estimate.cases:,} cases × {estimate.replicates} replicates"
    yield Line(f"{estimate.ecosystem} {estimate.candidate}: {shape} (dry run; nothing was called)", "title")
    roles = {"target": estimate.target, "judge": estimate.judge}
    if estimate.simulator.calls:
        roles["simulator"] = estimate.simulator
    if estimate.baseline.calls:
        roles["baseline, with its judging"] = estimate.baseline
    yield [
        {
            "role": role,
            "calls": f"{used.calls:,}",
            "tokens in": f"{used.input_tokens:,}" if used.input_tokens else "",
            "tokens out": f"{used.output_tokens:,}" if used.output_tokens else "",
            "cost": _amount(used.cost),
        }
        for role, used in roles.items()
    ]
    if estimate.cost is not None:
        yield f"Estimated cost: {_amount(estimate.cost)}"
    yield from (Line(note, "soft") for note in estimate.notes)


def _amount(cost: float | None) -> str:
    return "unknown" if cost is None else f"{cost:,.0f}" if cost >= 100 else f"{cost:.2g}"
