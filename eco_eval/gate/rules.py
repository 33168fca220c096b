"""The gate's rules. Each reads the evidence, and gives a finding for every reason not to ship that it sees."""

from collections.abc import Callable, Iterator

from eco_eval.gate.decision import Finding
from eco_eval.gate.evidence import Evidence
from eco_eval.results.verdict import explain
from eco_eval.run.limits import scoring_fault, target_fault

Rule = Callable[[Evidence], Iterator[Finding]]


def was_evaluated(evidence: Evidence) -> Iterator[Finding]:
    plan, archive = evidence.plan, evidence.archive
    if evidence.scorecard or (evidence.smoke and not evidence.smoke.passed):
        return
    runs = [archive.run(run_id) for run_id in archive.run_ids(plan.candidate.hash)]
    if any(not run.preview for run in runs):
        yield Finding("unmeasured", f"the run of {plan.candidate.key} has not finished. `eco-eval run` resumes it")
        return
    text = f"there is no evaluation of {plan.candidate.key}"
    if runs:
        text += ", only a preview"
    elif last := next(archive.full_evaluations(), None):
        text += f": its {' and '.join(plan.candidate.changed_since(last.candidate))} changed since {last.candidate.key}"
    else:
        text += f" in {archive.store.url}"
    yield Finding("no_evaluation", f"{text}. Use `eco-eval run`")


def was_measured(evidence: Evidence) -> Iterator[Finding]:
    if not (scorecard := evidence.scorecard):
        return
    plan, allowed = evidence.plan, evidence.plan.settings.max_error_rate
    if fault := target_fault(
        scorecard.target_error_rate, scorecard.first_target_error, scorecard.wrong_builds, allowed
    ):
        yield Finding("unmeasured", fault)
    if scorecard.judge and not scorecard.judge.measured:
        yield Finding("unmeasured", f"the judge could not be checked: {scorecard.judge.reason.rstrip('.')}")
    explained = set()
    for name, metric in scorecard.metrics.items():
        if fault := scoring_fault(name, metric.error_rate, metric.first_error, allowed):
            if metric.first_error not in explained:
                explained.add(metric.first_error)
                yield Finding("unmeasured", fault)
        elif not metric.scored and (name in plan.gated or metric.verdict):
            yield Finding("unmeasured", f"no case was scored on {name}")
    if not (explained or plan.gated or any(metric.scored for metric in scorecard.metrics.values())):
        yield Finding("unmeasured", "no case was scored on any metric")


def passed_the_smoke_gate(evidence: Evidence) -> Iterator[Finding]:
    if evidence.smoke and not evidence.smoke.passed:
        yield Finding("smoke", f"the smoke gate failed: {evidence.smoke.reason}")


def has_a_sound_judge(evidence: Evidence) -> Iterator[Finding]:
    if evidence.scorecard and (judge := evidence.scorecard.judge) and judge.measured and not judge.passed:
        yield Finding("judge", f"the judge check failed: {judge.reason.rstrip('.')}")


def meets_its_thresholds(evidence: Evidence) -> Iterator[Finding]:
    for name, metric in evidence.scorecard.metrics.items() if evidence.scorecard else ():
        if metric.verdict in ("fail", "inconclusive"):
            yield Finding("threshold", explain(name, metric))


def is_no_preview(evidence: Evidence) -> Iterator[Finding]:
    plan, scorecard = evidence.plan, evidence.scorecard
    if scorecard and (scorecard.preview or scorecard.replicates < plan.settings.replicates):
        yield Finding(
            "no_evaluation",
            f"{scorecard.cases} cases × {scorecard.replicates} is only a preview of the configured "
            f"{len(plan.golden.cases)} × {plan.settings.replicates}, and opens no gate",
        )


def can_be_compared(evidence: Evidence) -> Iterator[Finding]:
    if (comparison := evidence.comparison) and not comparison.same_system:
        unpaired = [f"{name}: {why}" for name, why in comparison.unpaired.items() if name in evidence.plan.gated]
        for obstacle in [comparison.obstacle] if comparison.obstacle else unpaired:
            yield Finding("no_comparison", f"there is no comparison with the champion: {obstacle}")


def did_not_regress(evidence: Evidence) -> Iterator[Finding]:
    """The champion's own config is compared with its earlier scores, which a remote system can fall from."""
    if not (comparison := evidence.comparison):
        return
    whose = "its own earlier score as champion" if comparison.same_system else "the champion"
    for name in comparison.regressions:
        found = comparison.metrics[name]
        text = f"{name} regressed against {whose}, from {found.baseline:.3f} to {found.challenger:.3f}"
        text += f" (p = {found.p_worse:.2g})"
        if comparison.same_system:
            text += ". Challengers are held to the earlier score until `promote --override REASON` accepts the fall"
        yield Finding("regression", text)


def was_not_withdrawn(evidence: Evidence) -> Iterator[Finding]:
    if evidence.plan.candidate.system in evidence.champion.withdrawn:
        yield Finding("withdrawn", "this version was rolled back; `promote --override REASON` brings it back")


RULES: list[Rule] = [
    was_evaluated,
    was_measured,
    passed_the_smoke_gate,
    has_a_sound_judge,
    meets_its_thresholds,
    is_no_preview,
    can_be_compared,
    did_not_regress,
    was_not_withdrawn,
]
"""The gravest first, since the first finding is the headline."""
