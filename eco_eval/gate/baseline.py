"""Compares a candidate with its baseline, and keeps the comparison so that the gate can answer quickly."""

from collections.abc import Sequence

from msgspec.structs import replace

from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.stats.better import is_really_ahead
from eco_eval.stats.multiple import holm


def compare_with(
    plan: Plan, archive: Archive, baseline: Scorecard, scorecard: Scorecard, may_score: bool
) -> Comparison:
    return with_regressions(_comparison(plan, archive, baseline, scorecard, may_score), plan.gated)


def with_regressions(comparison: Comparison, gated: Sequence[str]) -> Comparison:
    """Mark the gated metrics that fell beyond noise, at one error rate for all of them together."""
    chance = holm({name: found.p_worse for name, found in comparison.metrics.items() if name in gated})
    metrics = {
        name: replace(found, regressed=is_really_ahead(abs(found.difference), found.band, chance.get(name, 1)))
        for name, found in comparison.metrics.items()
    }
    return replace(comparison, metrics=metrics)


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
