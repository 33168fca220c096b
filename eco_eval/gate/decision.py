"""Turns the rules' findings into the gate's decision, and a headline that explains it."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Metric, Scorecard
from eco_eval.results.verdict import with_their_slices
from eco_eval.wording import counted

FindingKind = Literal[
    "unmeasured",
    "no_evaluation",
    "setback",
    "smoke",
    "judge",
    "threshold",
    "default_threshold",
    "regression",
    "no_comparison",
    "withdrawn",
]


class Finding(msgspec.Struct):
    """One reason not to ship."""

    kind: FindingKind
    text: str
    metric: str | None = None
    """The metric that missed its threshold or regressed."""


class Caveat(msgspec.Struct):
    """Something that a yes does not vouch for."""

    kind: Literal["lost_class", "unopposed", "unseen", "tolerated", "packages"]
    text: str


class Gate(msgspec.Struct):
    """Whether the candidate may be deployed, and the findings against it."""

    mode: str
    decision: Literal["pass", "warn", "block", "unmeasured"]
    allow_deploy: bool
    reasons: list[str]
    findings: list[Finding]

    @property
    def exit_code(self) -> int:
        return 0 if self.allow_deploy else 3 if self.decision == "unmeasured" else 1


class Decision(msgspec.Struct):
    """The answer to "may this ship?", with its evidence."""

    scorecard: Scorecard | None
    gate: Gate
    comparison: Comparison | None = None
    headline: str = ""
    """The verdict and its reason, in one sentence."""
    baselines: list[Comparison] = []
    """The comparison with each baseline. `comparison` is the first of them."""
    changes: list[str] = []
    """Each threshold, metric and rule that has changed since the champion's promotion."""
    peaks: list[Comparison] = []
    """The comparisons with earlier champions and baselines, which keep tolerated falls from adding up."""
    caveats: list[Caveat] = []

    @property
    def further_caveats(self) -> list[str]:
        """Those that the headline does not hold. It names the lost classes, unless it has a finding to tell."""
        return [each.text for each in self.caveats if each.kind != "lost_class" or self.gate.findings]


def decide(
    mode: str,
    findings: Sequence[Finding],
    scorecard: Scorecard | None = None,
    comparisons: Sequence[Comparison] = (),
    caveats: Sequence[Caveat] = (),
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
    headline = _objection(gate) if findings else _approval(scorecard, comparisons, caveats)
    admitted = list(caveats) if gate.allow_deploy else []
    return Decision(scorecard, gate, next(iter(comparisons), None), headline, list(comparisons), caveats=admitted)


def _objection(gate: Gate) -> str:
    more = f" (and {counted(len(gate.reasons) - 1, 'more reason')})" if len(gate.reasons) > 1 else ""
    lead = {
        "block": "Not measured" if gate.decision == "unmeasured" else "Blocked",
        "warn": "Allowed with a warning",
        "off": "Allowed only because the gate is off",
    }[gate.mode]
    return f"{lead}: {gate.reasons[0].rstrip('.')}{more}."


def _approval(scorecard: Scorecard | None, comparisons: Sequence[Comparison], caveats: Sequence[Caveat]) -> str:
    """A yes says which thresholds were applied, and what the candidate was compared with."""
    if scorecard is None:
        return "Not gated: this ecosystem has no evaluation block, so nothing was checked."
    checked = {name: metric for name, metric in scorecard.metrics.items() if metric.threshold is not None}
    met = [
        f"{name} {_figure(metric)} {'meets' if metric.verdict == 'pass' else 'is within noise of'} "
        f"its {'ceiling' if metric.lower_is_better else 'threshold'} of {metric.threshold:g}"
        for name, metric in checked.items()
    ]
    if slices := len(list(with_their_slices(scorecard.metrics))) - len(checked):
        met.append(f"{slices} slices meet theirs")
    *others, last = [*map(_against, comparisons)] or ["there is no champion or baseline to compare with"]
    limit = ", as far as the keyless judge can see" if any(each.kind == "unseen" for each in caveats) else ""
    lost = (each.text for each in caveats if each.kind == "lost_class")
    reasons = ", and ".join(filter(None, [", ".join(met + others), last]))
    return " ".join([f"May ship: {reasons}{limit}.", *lost])


def _figure(metric: Metric) -> str:
    figure = f"{metric.cautious:.3g}"
    return figure if figure == f"{metric.median:.3g}" else f"{figure} on average (median {metric.median:.3g})"


def _against(comparison: Comparison) -> str:
    if comparison.is_with_itself_as_champion:
        return (
            "it is the champion, with nothing regressed since its promotion"
            if comparison.metrics
            else "it is the champion"
        )
    return f"nothing regressed against {comparison.role} {comparison.baseline}"
