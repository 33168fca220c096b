"""Keeps tolerated falls from adding up.

A system that ships with a lower score leaves a note of the evaluation that it fell from, its peak. Whatever comes
after it, and falls further, is compared with that peak too. So a tolerance can be spent only once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from eco_eval.gate.baseline import compare_with
from eco_eval.gate.evidence import Baseline, Peaks
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import CHAMPION, Comparison, Contrast, Role
from eco_eval.results.scorecard import Scorecard
from eco_eval.store.keys import Key

EARLIER_CHAMPION: Role = "an earlier champion"
EARLIER_BASELINE: Role = "an earlier baseline"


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
