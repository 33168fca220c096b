"""From evidence to a decision: may this candidate deploy?"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from eco_eval.gate.decision import Decision, Finding, Gate
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.verdict import explain
from eco_eval.stats import ALPHA
from eco_eval.stats.multiple import holm


def decide(
    mode: str, findings: Sequence[Finding], scorecard: Scorecard | None = None, comparison: Comparison | None = None
) -> Decision:
    """What the gate's mode makes of the findings."""
    unmeasured = any(finding.kind == "unmeasured" for finding in findings)
    flagged = "pass" if not findings or mode == "off" else "block" if mode == "block" else "warn"
    gate = Gate(
        mode=mode,
        decision="unmeasured" if unmeasured else flagged,  # type: ignore[arg-type]
        allow_deploy=not findings or mode != "block",
        reasons=[finding.text for finding in findings],
        findings=list(findings),
    )
    return Decision(scorecard, gate, comparison, _headline(gate, scorecard, comparison))


def with_regressions(comparison: Comparison, gated: Sequence[str]) -> Comparison:
    """Mark the gated metrics that fell beyond noise, at one error rate for all of them together."""
    chance = holm({name: found.p_worse for name, found in comparison.metrics.items() if name in gated})
    metrics = {
        name: replace(found, regressed=chance.get(name, 1) <= ALPHA and abs(found.difference) > found.band)
        for name, found in comparison.metrics.items()
    }
    return replace(comparison, metrics=metrics)


def scorecard_findings(plan: Plan, scorecard: Scorecard) -> Iterator[Finding]:
    """Of a scorecard that has today's verdicts; the gravest first."""
    yield from (Finding("unmeasured", text) for text in _gaps(plan, scorecard))
    if scorecard.smoke and not scorecard.smoke.passed:
        yield Finding("smoke", f"the smoke gate failed: {scorecard.smoke.reason}")
    if scorecard.judge and scorecard.judge.measured and not scorecard.judge.passed:
        yield Finding("judge", f"the judge check failed: {scorecard.judge.reason.rstrip('.')}")
    for name, metric in scorecard.metrics.items():
        if metric.verdict in ("fail", "inconclusive"):
            yield Finding("threshold", explain(name, metric))
    if scorecard.preview or scorecard.replicates < plan.settings.replicates:
        yield Finding(
            "no_evaluation",
            f"{scorecard.cases} cases × {scorecard.replicates} is only a preview of the configured "
            f"{len(plan.golden.cases)} × {plan.settings.replicates}, and opens no gate",
        )


def comparison_findings(plan: Plan, comparison: Comparison) -> Iterator[Finding]:
    """The champion's own config is held only to its earlier scores, which a remote system can fall from."""
    if not comparison.same_system:
        unpaired = [f"{name}: {why}" for name, why in comparison.unpaired.items() if name in plan.gated]
        for obstacle in [comparison.obstacle] if comparison.obstacle else unpaired:
            yield Finding("no_comparison", f"there is no comparison with the champion: {obstacle}")
    whose = "its own earlier score as champion" if comparison.same_system else "the champion"
    for name in comparison.regressions:
        found = comparison.metrics[name]
        yield Finding(
            "regression",
            f"{name} regressed against {whose}, from {found.baseline:.3f} to {found.challenger:.3f} "
            f"(p = {found.p_worse:.2g})"
            + ". Challengers are held to the earlier score until `promote --override REASON` accepts the fall"
            * comparison.same_system,
        )


def _gaps(plan: Plan, scorecard: Scorecard) -> Iterator[str]:
    allowed = plan.settings.max_error_rate
    if scorecard.target_error_rate > allowed:
        yield (
            f"the target failed on {scorecard.target_error_rate:.0%} of calls, above the {allowed:.0%} allowed "
            f"(coverage {1 - scorecard.target_error_rate:.0%}; {scorecard.first_target_error})"
        )
    if scorecard.wrong_builds:
        build = scorecard.evaluated.serving["build"]
        yield f"{scorecard.wrong_builds} outputs did not report build {build}, so another system may have answered"
    if scorecard.judge and not scorecard.judge.measured:
        yield f"the judge could not be checked: {scorecard.judge.reason.rstrip('.')}"
    explained = set()
    for name, metric in scorecard.metrics.items():
        if metric.error_rate > allowed and metric.first_error not in explained:
            explained.add(metric.first_error)
            yield (
                f"{name} could not be scored on {metric.error_rate:.0%} of outputs, above the {allowed:.0%} allowed "
                f"({metric.first_error})"
            )
        elif metric.error_rate <= allowed and not metric.scored and (name in plan.gated or metric.verdict):
            yield f"no case was scored on {name}"
    if not (explained or plan.gated or any(metric.scored for metric in scorecard.metrics.values())):
        yield "no case was scored on any metric"


def _headline(gate: Gate, scorecard: Scorecard | None, comparison: Comparison | None) -> str:
    if gate.reasons:
        more = f" (and {len(gate.reasons) - 1} more)" if len(gate.reasons) > 1 else ""
        lead = {
            "block": "Not measured" if gate.decision == "unmeasured" else "Blocked",
            "warn": "Allowed with a warning",
            "off": "Allowed only because the gate is off",
        }[gate.mode]
        return f"{lead}: {gate.reasons[0].rstrip('.')}{more}."
    if scorecard is None:
        return "May ship: this ecosystem has no evaluation block."
    verdicts = {name: metric.verdict for name, metric in scorecard.metrics.items() if metric.verdict}
    if close := [name for name, verdict in verdicts.items() if verdict == "within_noise"]:
        reason = f"{', '.join(close)} fell short by no more than noise"
    else:
        reason = "every threshold is met" if verdicts else "no threshold is set"
    if comparison:
        reason += (
            ", and it is the champion" if comparison.same_system else ", and nothing regressed against the champion"
        )
    return f"May ship: {reason}."
