"""Compares a candidate with a baseline, says what has regressed, and keeps tolerated falls from adding up.

A system that ships with a lower score leaves a note of the evaluation that it fell from, its peak. Whatever comes
after it, and falls further, is compared with that peak too. So a tolerance can be spent only once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from eco_eval.gate.evidence import Baseline, Peaks
from eco_eval.judges import LOCAL_MODELS
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import CHAMPION, Comparison, Contrast, Role, bare_comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.stats import ALPHA
from eco_eval.stats.better import Difference
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key

METRICS_LEVEL, SLICES_LEVEL = 0.046, 0.004
"""The chance of a false regression that all the metrics share, and that all their slices share."""
USUAL_SLICE_LEVEL = 0.02
"""A slice has few cases to estimate noise from, so its paired test must say more. Six lost cases still count."""
LABEL_LEVEL = 0.1
"""What the paired tests of one label's slices share. Among 150 classes, some lose six cases and gain none by chance."""
ALL_RUNS_SHARE = 0.5
"""After a rerun, the newest run is tested as a first run is. All the runs together are a second test, at this share."""
EARLIER_CHAMPION: Role = "an earlier champion"
EARLIER_BASELINE: Role = "an earlier baseline"


def compare_with(plan: Plan, archive: Archive, baseline: Baseline, scorecard: Scorecard, may_score: bool) -> Comparison:
    """Compare with a baseline, and store the result so that the gate can answer quickly.

    Unless it `may_score`, it calls no judge and no user code.
    """
    other, bare = baseline.scorecard, replace(bare_comparison(baseline.scorecard, scorecard), role=baseline.role)
    if (baseline.archive.ecosystem, other.evaluation) == (archive.ecosystem, scorecard.evaluation):
        return bare
    name = f"comparisons/{other.evaluation}"
    if baseline.role != CHAMPION:
        name = f"other_comparisons/{digest([baseline.archive.ecosystem, other.evaluation])}"
    found = archive.note(scorecard.evaluation, name, Comparison)
    retry = bool(found and found.unpaired and may_score)
    terms = plan.compared_slices, plan.settings.thresholds, plan.tolerances
    if not found or retry or (found.sliced_by, found.marks, found.tolerances) != terms:
        from eco_eval.results.opponent import on_its_own, opponent_id
        from eco_eval.results.pairing import compare, has_met, is_scored_alike, reworded_share
        from eco_eval.results.results import Results

        if not may_score and not is_scored_alike(plan, archive, other, scorecard):
            bare.obstacle = "its outputs have not been scored with today's metrics"
            bare.needs_scores = True
            return bare
        may_prefer = may_score or has_met(plan, archive, scorecard, opponent_id(baseline.archive, other))
        with plan.session(archive.store) as session:
            session.judge_revision = scorecard.judge_revision
            scored_by, had = plan if may_prefer else on_its_own(plan), baseline.commit.cases if baseline.commit else 0
            found = compare(scored_by, archive, other, scorecard, session, retry, baseline.archive, had)
        if not may_prefer:
            found.unpaired |= dict.fromkeys(plan.preferences, "the judge has not seen their outputs side by side")
        if plan.candidate.judge in LOCAL_MODELS:
            found.reworded = reworded_share(plan, Results(baseline.archive, other, 1), Results(archive, scorecard, 1))
        archive.save_note(scorecard.evaluation, name, found)
    if baseline.archive.ecosystem != archive.ecosystem:  # its id may also be that of one of the ecosystem's own runs
        found.baseline_evaluation = f"{baseline.archive.ecosystem}/{other.evaluation}"
    return with_regressions(replace(found, role=baseline.role), plan)


def with_regressions(comparison: Comparison, plan: Plan) -> Comparison:
    """Mark what fell beyond noise and its tolerance, at one error rate for all the metrics and slices together."""
    levels, gated = regression_levels(comparison, plan), set(plan.gated)

    values = Counter((each.metric, each.label, each.newest_only) for each in comparison.parts)
    is_rerun = any(each.newest_only for each in comparison.parts)

    def marked(each: Contrast) -> Difference:
        level, usual_level = levels[0], ALPHA
        if each.label:
            level, usual_level = (
                levels[1],
                min(USUAL_SLICE_LEVEL, LABEL_LEVEL / values[each.metric, each.label, each.newest_only]),
            )
        if is_rerun and not each.newest_only:
            level *= ALL_RUNS_SHARE
        lost, fell = (
            each.metric in gated and found.is_loss(level, plan.settings.max_band, usual_level)
            for found in (each.found, replace(each.found, tolerance=0.0))
        )
        lost = lost or (each.never_right and each.metric in gated)
        return replace(each.found, regressed=lost, tolerated=fell and not lost)

    metrics = {name: marked(Contrast(name, found)) for name, found in comparison.metrics.items()}
    return replace(comparison, metrics=metrics, parts=[replace(each, found=marked(each)) for each in comparison.parts])


def regression_levels(comparison: Comparison, plan: Plan) -> tuple[float, float]:
    """The level that one metric is tested at, and the level for one slice."""
    gated = set(plan.gated)
    sliced = [bool(each.label) for each in comparison.contrasts if each.metric in gated and not each.newest_only]
    return METRICS_LEVEL / max(sliced.count(False), 1), SLICES_LEVEL / max(sliced.count(True), 1)


def may_have_fallen(plan: Plan, comparison: Comparison) -> bool:
    """A remote system that reports no build can change while it looks the same."""
    return (plan.is_opaque or not comparison.same_system) and not comparison.obstacle


def compare_with_peaks(
    plan: Plan, archive: Archive, baseline: Baseline, comparison: Comparison, scorecard: Scorecard, may_score: bool
) -> Iterator[Comparison]:
    """Compare with the baseline's peaks, on the metrics and slices that have fallen again."""
    if not (baseline.peaks and may_have_fallen(plan, comparison)):
        return
    # A peak whose name is gone may be that of a renamed metric or slice, so it stands in for any that has none.
    nameless = {baseline.peaks[name] for name in baseline.peaks.keys() - map(_name, comparison.contrasts)}
    fallen = defaultdict(set)
    for name in map(_name, _falls(comparison)):
        for peak in [baseline.peaks[name]] if name in baseline.peaks else nameless:
            fallen[peak].add(name)
    for peak, names in sorted(fallen.items()):
        role = EARLIER_CHAMPION if baseline.role == CHAMPION else EARLIER_BASELINE
        found = compare_with(plan, archive, open_peak(archive, peak, role), scorecard, may_score)
        own = [each for each in found.contrasts if _name(each) in names]
        yield replace(
            found,
            metrics={each.metric: each.found for each in own if not (each.label or each.newest_only)},
            parts=[each for each in own if each.label or each.newest_only],
            unpaired={name: why for name, why in found.unpaired.items() if name in names},
            # Cases have come and gone since, each time within the rules, so the shared ones are enough.
            obstacle=None if found.metrics or not found.cases else found.obstacle,
        )


def peaks_after(inherited: Peaks, comparisons: Sequence[Comparison]) -> Peaks:
    """The candidate's own peaks, given its comparisons with a baseline and with that baseline's peaks."""
    peaks = dict(inherited)
    falls = [(each, found.baseline_evaluation) for found in comparisons for each in _falls(found)]
    for each, evaluation in sorted(falls, key=lambda fall: -fall[0].found.gain):
        # Some slice always falls by chance, and a peak for each would keep every earlier evaluation in play.
        if not each.newest_only and (not each.label or each.found.tolerated or each.name in peaks):
            peaks[each.name] = evaluation
    # A regression that ships all the same has been accepted, as the new normal.
    if accepted := {_name(each) for each, _ in falls if each.found.regressed}:
        kept = {_name(each) for found in comparisons for each in found.contrasts} - accepted
        return {name: evaluation for name, evaluation in peaks.items() if name in kept}
    return peaks


def open_peak(archive: Archive, peak: str, role: Role = EARLIER_BASELINE) -> Baseline:
    place, _, evaluation = peak.rpartition("/")
    theirs = Archive(archive.store, place) if place else archive
    return Baseline(role, theirs, theirs.scorecard(evaluation))


def known_peaks(archive: Archive, system: str) -> Peaks | None:
    """The peaks of a system, if this store has seen it compared with a named baseline, as in its pull request."""
    return archive.store.find(Key.PEAKS(archive.ecosystem, system), Peaks)


def keep_peaks(archive: Archive, scorecard: Scorecard, peaks: Peaks) -> None:
    if peaks != known_peaks(archive, system := scorecard.evaluated.system):
        archive.store.save(Key.PEAKS(archive.ecosystem, system), peaks)


def _falls(comparison: Comparison) -> Iterator[Contrast]:
    return (each for each in comparison.contrasts if each.found.tolerance and each.found.gain < 0)


def _name(each: Contrast) -> str:
    return replace(each, newest_only=False).name
