"""Turns the rules' findings into the gate's decision, and a headline that explains it."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from eco_eval.errors import EcoEvalError
from eco_eval.messages import IN_THE_TERMINAL, Message, Steps
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.thresholds import explain, figure_of, with_their_slices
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
    "undecided",
]


class Finding(Message, omit_defaults=False):
    """One reason not to ship."""

    kind: FindingKind
    metric: str | None = None
    """The metric that missed its threshold or regressed. The field `figure` names the very slice, if it was one."""
    rule: str = ""
    """The name of the rule that found it."""

    @classmethod
    def of(cls, error: EcoEvalError) -> "Finding":
        """The error that kept a run from being measured."""
        last = error.messages[-1]
        return cls("unmeasured", error.worded({}), last.step, fields=last.fields)


class Caveat(Message):
    """Something that a yes does not vouch for."""

    kind: Literal["lost_class", "unopposed", "unseen", "tolerated", "packages"]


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
    grounds: str = ""
    """What a yes rests on: the thresholds that were met, and what the candidate was compared with."""

    @property
    def verdict(self) -> str:
        """The headline's first words, such as "May ship" or "Blocked"."""
        if not self.gate.findings:
            return "May ship" if self.scorecard else "Not gated"
        if self.gate.mode != "block":
            return "Allowed with a warning" if self.gate.mode == "warn" else "Allowed only because the gate is off"
        if self.gate.findings[0].kind == "undecided":
            return "Not decided"
        return "Not measured" if self.gate.decision == "unmeasured" else "Blocked"

    def reason(self, steps: Steps = IN_THE_TERMINAL) -> str:
        """The rest of the headline."""
        if not self.gate.findings:
            return self.grounds
        first, *others = self.gate.findings
        more = f" (and {counted(len(others), 'more reason')})" if others else ""
        return f"{first.worded(steps).rstrip('.')}{more}."

    @property
    def further_caveats(self) -> list[Caveat]:
        """Those that the headline does not hold. It names the lost classes, unless it has a finding to tell."""
        return [each for each in self.caveats if each.kind != "lost_class" or self.gate.findings]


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
    decision = Decision(scorecard, gate, next(iter(comparisons), None), baselines=list(comparisons))
    decision.caveats = list(caveats) if gate.allow_deploy else []
    decision.grounds = "" if findings else _grounds(scorecard, comparisons, caveats)
    decision.headline = f"{decision.verdict}: {decision.reason()}"
    return decision


def keep_decision(archive: Archive, run_id: str, decision: Decision) -> None:
    archive.save_note(run_id, "decision", decision)


def decision_of(archive: Archive, run_id: str) -> Decision:
    """What was decided when this run ended, under the thresholds and the champion of that time.

    A run that kept no decision, such as one that was cut short, never reads as a yes.
    """
    kept = archive.note(run_id, "decision", Decision)
    if kept and (kept.scorecard or not archive.is_finished(run_id)):
        return kept
    if not archive.is_finished(run_id):
        return decide("block", [Finding("unmeasured", f"the run {archive.run(run_id).id} has not finished", "resume")])
    scorecard = archive.scorecard(run_id)
    comparisons = [
        archive.store.load(key, Comparison) for key in archive.store.keys(archive.key(run_id, "comparisons"))
    ]
    missed = [
        Finding("threshold", explain(name, metric), metric=name)
        for name, metric in scorecard.metrics.items()
        if metric.verdict in ("fail", "inconclusive")
    ]
    undecided = Finding("undecided", "no decision was kept with this run, so only its figures are known")
    return decide("block", [undecided, *missed], scorecard, comparisons[:1])


def _grounds(scorecard: Scorecard | None, comparisons: Sequence[Comparison], caveats: Sequence[Caveat]) -> str:
    if scorecard is None:
        return "this ecosystem has no evaluation block, so nothing was checked."
    checked = {name: metric for name, metric in scorecard.metrics.items() if metric.threshold is not None}
    met = [
        f"{name} {figure_of(metric)} {'meets' if metric.verdict == 'pass' else 'is within noise of'} "
        f"its {'ceiling' if metric.lower_is_better else 'threshold'} of {metric.threshold:g}"
        for name, metric in checked.items()
    ]
    if slices := len(list(with_their_slices(scorecard.metrics))) - len(checked):
        met.append(f"{slices} slices meet theirs")
    *others, last = [*map(_against, comparisons)] or ["there is no champion or baseline to compare with"]
    limit = ", as far as the keyless judge can see" if any(each.kind == "unseen" for each in caveats) else ""
    lost = (each.text for each in caveats if each.kind == "lost_class")
    reasons = ", and ".join(filter(None, [", ".join(met + others), last]))
    return " ".join([f"{reasons}{limit}.", *lost])


def _against(comparison: Comparison) -> str:
    if comparison.is_with_itself_as_champion:
        return (
            "it is the champion, with nothing regressed since its promotion"
            if comparison.metrics
            else "it is the champion"
        )
    return f"nothing regressed against {comparison.role} {comparison.baseline}"
