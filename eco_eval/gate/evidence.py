"""Gathers the evidence on the current candidate, and puts it to the gate."""

from collections.abc import Sequence
from dataclasses import dataclass

from eco_eval.errors import NotStored, StoreError
from eco_eval.gate.decision import Decision, Finding
from eco_eval.gate.rules import comparison_findings, decide, scorecard_findings, with_regressions
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.verdict import with_verdicts


@dataclass(frozen=True)
class Champion:
    """What the registry says of production."""

    promoted_on: str | None = None
    """The evaluation that the champion was promoted on. None when there is no champion."""
    withdrawn: Sequence[str] = ()
    """The systems that were rolled back."""

    def evidence(self, archive: Archive, golden: str) -> Scorecard | None:
        """The champion's latest sound evaluation on this version of the golden set, or else on any."""
        if self.promoted_on is None:
            return None
        try:
            first = archive.run(self.promoted_on)
            by_golden = {first.candidate.golden: first.id} | archive.refreshes(first.id)
            return archive.scorecard(by_golden.get(golden) or max(by_golden.values()))
        except NotStored as error:
            raise StoreError(f"The champion's evidence is gone: {error}. Restore it from a backup.") from error


def assess(
    plan: Plan, archive: Archive, champion: Champion, scorecard: Scorecard | None = None, *, may_score: bool = False
) -> Decision:
    """Judge `scorecard`, or the candidate's latest. Unless it `may_score`, no model and no user code is called."""
    scorecard = scorecard or archive.latest(plan.candidate.hash)
    if scorecard is None:
        return decide(plan.settings.gate, [_why_no_evaluation(plan, archive)])
    scorecard = with_verdicts(scorecard, plan.settings)
    findings, comparison = list(scorecard_findings(plan, scorecard)), None
    sound = not any(finding.kind in ("unmeasured", "judge", "no_evaluation") for finding in findings)
    if (baseline := champion.evidence(archive, plan.candidate.golden)) and sound:
        comparison = with_regressions(_comparison(plan, archive, baseline, scorecard, may_score), plan.gated)
        findings += comparison_findings(plan, comparison)
        refreshes = comparison.same_system and not comparison.regressions and baseline.evaluation < scorecard.evaluation
        if may_score and refreshes and champion.promoted_on:
            archive.refresh(champion.promoted_on, scorecard)
    if plan.candidate.system in champion.withdrawn:
        findings.append(
            Finding("withdrawn", "this version was rolled back; `promote --override REASON` brings it back")
        )
    if plan.ecosystem.judge.labels and scorecard.judge:
        from eco_eval.results.agreement import measure_agreement
        from eco_eval.results.results import Results

        scorecard.agreement = measure_agreement(plan, Results(archive, scorecard))
    return decide(plan.settings.gate, findings, scorecard, comparison)


def _comparison(plan: Plan, archive: Archive, baseline: Scorecard, scorecard: Scorecard, may_score: bool) -> Comparison:
    name, same_system = f"comparisons/{baseline.evaluation}", baseline.evaluated.system == scorecard.evaluated.system
    bare = Comparison(baseline.candidate, scorecard.candidate, baseline.evaluation, same_system, scorecard.cases)
    if baseline.evaluation == scorecard.evaluation:
        return bare
    stored = archive.note(scorecard.evaluation, name, Comparison)
    if stored and not (stored.unpaired and may_score):
        return stored
    from eco_eval.results.pairing import compare, unscored_by

    if not may_score and unscored_by(plan, archive, baseline, scorecard.judge_revision):
        bare.obstacle = "its outputs have not been scored with today's metrics and judge. Use `eco-eval run --rescore`"
        return bare
    with plan.session(archive.store) as session:
        session.judge_revision = scorecard.judge_revision
        comparison = compare(plan, archive, baseline, scorecard, session, retry_errors=stored is not None)
    archive.save_note(scorecard.evaluation, name, comparison)
    return comparison


def _why_no_evaluation(plan: Plan, archive: Archive) -> Finding:
    runs = [archive.run(run_id) for run_id in archive.run_ids(plan.candidate.hash)]
    if any(not run.preview for run in runs):
        return Finding("unmeasured", f"the run of {plan.candidate.key} has not finished. `eco-eval run` resumes it")
    text = f"there is no evaluation of {plan.candidate.key}"
    if runs:
        text += ", only a preview"
    elif last := next(archive.full_evaluations(), None):
        text += f": its {' and '.join(plan.candidate.changed_since(last.candidate))} changed since {last.candidate.key}"
    else:
        text += f" in {archive.store.url}"
    return Finding("no_evaluation", f"{text}. Use `eco-eval run`")
