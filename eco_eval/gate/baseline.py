"""Compares a candidate with a baseline, and says what has regressed."""

from msgspec.structs import replace

from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison, Contrast, Difference, bare_comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.stats import ALPHA

METRICS_LEVEL, SLICES_LEVEL = 0.046, 0.004
"""The chance of a false regression that all the metrics share, and that all their slices share."""
USUAL_SLICE_LEVEL = 0.02
"""A slice has few cases to estimate noise from, so its paired test must say more. Six lost cases still count."""


def compare_with(
    plan: Plan,
    archive: Archive,
    baseline: Scorecard,
    scorecard: Scorecard,
    may_score: bool,
    folder: str = "comparisons",
) -> Comparison:
    """The comparison is kept, so that the gate can answer quickly. Unless it `may_score`, it calls nothing."""
    name, bare = f"{folder}/{baseline.evaluation}", bare_comparison(baseline, scorecard)
    if baseline.evaluation == scorecard.evaluation:
        return bare
    found = archive.note(scorecard.evaluation, name, Comparison)
    retry = bool(found and found.unpaired and may_score)
    if not found or retry or (found.sliced_by, found.marks) != (plan.slices, plan.settings.thresholds):
        from eco_eval.results.pairing import compare, is_scored_alike

        if not may_score and not is_scored_alike(plan, archive, baseline, scorecard):
            bare.obstacle = "its outputs have not been scored with today's metrics. Use `eco-eval run --rescore`"
            return bare
        with plan.session(archive.store) as session:
            session.judge_revision = scorecard.judge_revision
            found = compare(plan, archive, baseline, scorecard, session, retry)
        archive.save_note(scorecard.evaluation, name, found)
    return with_regressions(found, plan)


def with_regressions(comparison: Comparison, plan: Plan) -> Comparison:
    """Mark what fell beyond noise, at one error rate for all the metrics and slices together."""
    levels, gated = regression_levels(comparison, plan), set(plan.gated)

    def marked(each: Contrast) -> Difference:
        level, usual_level = (levels[1], USUAL_SLICE_LEVEL) if each.label else (levels[0], ALPHA)
        lost = each.found.is_loss(level, plan.settings.max_band, usual_level)
        return replace(each.found, regressed=lost and each.metric in gated)

    metrics = {name: marked(Contrast(name, found)) for name, found in comparison.metrics.items()}
    return replace(comparison, metrics=metrics, parts=[replace(each, found=marked(each)) for each in comparison.parts])


def regression_levels(comparison: Comparison, plan: Plan) -> tuple[float, float]:
    """The level that one metric is tested at, and the level for one slice."""
    gated = set(plan.gated)
    sliced = [bool(each.label) for each in comparison.contrasts if each.metric in gated and not each.newest_only]
    return METRICS_LEVEL / max(sliced.count(False), 1), SLICES_LEVEL / max(sliced.count(True), 1)
