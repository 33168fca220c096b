"""Puts the evidence on the current candidate to the gate's rules."""

from eco_eval.gate.baseline import compare_with
from eco_eval.gate.decision import Decision, decide
from eco_eval.gate.evidence import Champion, Evidence
from eco_eval.gate.rules import RULES
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.verdict import with_verdicts
from eco_eval.run.records import Run, SmokeResult

UNSOUND = ("unmeasured", "judge", "no_evaluation")
"""After a finding of one of these kinds, a comparison would compare nothing."""


def assess(
    plan: Plan, archive: Archive, champion: Champion, run: Run | None = None, *, may_score: bool = False
) -> Decision:
    """Decide on `run`, or on the candidate's latest. Unless it `may_score`, no model and no user code is called."""
    if run := run or next(archive.full_evaluations(plan.candidate.hash), None):
        finished = archive.is_finished(run.id)
        scorecard = with_verdicts(archive.scorecard(run.id), plan.settings) if finished else None
    else:
        run, scorecard = next(map(archive.run, archive.run_ids(plan.candidate.hash)), None), None
    smoke = archive.note(run.id, "smoke", SmokeResult) if run else None
    evidence = Evidence(plan, archive, champion, scorecard, smoke)
    sound = not any(finding.kind in UNSOUND for rule in RULES for finding in rule(evidence))
    if scorecard and (baseline := champion.evidence(archive)) and sound:
        evidence.comparison = compare_with(plan, archive, baseline, scorecard, may_score)
    if scorecard and scorecard.judge and plan.ecosystem.judge.labels:
        from eco_eval.results.agreement import measure_agreement
        from eco_eval.results.results import Results

        scorecard.agreement = measure_agreement(plan, Results(archive, scorecard))
    findings = [finding for rule in RULES for finding in rule(evidence)]
    return decide(plan.settings.gate, findings, scorecard, evidence.comparison)
