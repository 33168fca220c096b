"""The answer to "may this ship?"."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard

FindingKind = Literal[
    "unmeasured", "no_evaluation", "smoke", "judge", "threshold", "regression", "no_comparison", "withdrawn"
]


class Finding(msgspec.Struct):
    """One reason not to ship."""

    kind: FindingKind
    text: str


class Gate(msgspec.Struct):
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
