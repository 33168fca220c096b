"""Gathers the evidence on the current candidate, and applies the gate's rules to it."""

from msgspec.structs import replace

from eco_eval.files.lookup import as_text
from eco_eval.gate.baseline import (
    compare_with,
    compare_with_peaks,
    keep_peaks,
    known_peaks,
    may_have_fallen,
    peaks_after,
)
from eco_eval.gate.caveats import caveats_on
from eco_eval.gate.decision import Decision, Finding, decide
from eco_eval.gate.evidence import Baseline, Champion, Evidence, setbacks_since
from eco_eval.gate.rules import RULES, has_a_sound_judge, was_measured
from eco_eval.plan.labels import LabelStore
from eco_eval.plan.plan import Plan, changed_terms, terms_of
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import CHAMPION
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.thresholds import judged, with_verdicts
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.records import Run, Setback, SmokeResult
from eco_eval.run.scoring import was_edited_since
from eco_eval.spec.ecosystem import CONFIG_FILE, Ecosystem
from eco_eval.stats.better import Difference
from eco_eval.store.digest import digest


def assess(
    plan: Plan, archive: Archive, champion: Champion, run: Run | None = None, *, may_score: bool = False
) -> Decision:
    """Decide on `run`, or on the candidate's latest. Unless it `may_score`, no model and no user code is called."""
    changes = DependencyLog(plan, archive.store).changes_since(run.id) if run else []
    run = run or archive.latest_run(plan)
    scorecard = current_scorecard(plan, archive, run.id) if run and archive.is_finished(run.id) else None
    smoke = archive.note(run.id, "smoke", SmokeResult) if run else None
    evidence = Evidence(plan, archive, champion, scorecard, smoke, _later_setbacks(plan, archive, scorecard))
    evidence.changes_since = changes
    if run and scorecard and scorecard.replicates == 1:
        evidence.rechecks = archive.note(run.rescores or run.id, "rechecks", dict[str, Difference]) or {}
    baseline = champion.evidence(archive) if scorecard else None
    if scorecard and _is_comparable(evidence, scorecard):
        for each in champion.baselines(archive):
            _compare(evidence, each, scorecard, may_score or each.role != CHAMPION)
        _with_todays_opponent(evidence, scorecard)
    if scorecard and scorecard.judge and _has_labels(plan, archive):
        from eco_eval.results.agreement import measure_agreement
        from eco_eval.results.results import Results

        scorecard.agreement = measure_agreement(plan, Results(archive, scorecard))
    findings = [replace(finding, rule=rule.__name__) for rule in RULES for finding in rule(evidence)]
    caveats = caveats_on(evidence)
    if scorecard and scorecard.stopped_early:  # a sample's comparison is shown, and no rule reads it
        evidence.comparisons = [
            compare_with(plan, archive, each, scorecard, may_score) for each in champion.baselines(archive)
        ]
    decision = decide(plan.settings.gate, findings, scorecard, evidence.comparisons, caveats)
    decision.peaks = evidence.peaks
    decision.changes = _changes(plan, champion, baseline) if baseline else []
    return decision


def without_an_evaluation(ecosystem: Ecosystem) -> Decision:
    """A config with no `evaluation` block is not gated. But deleting the block must not open a gate that it had."""
    if not Archive(store := ecosystem.project.store, ecosystem.name).evaluation_ids():
        return decide("off", [])
    problem = (
        f"{CONFIG_FILE} has no `evaluation` block, but {store.url} has evaluations of {ecosystem.name}. "
        "Put the block back. To ship whatever it finds, set its `gate` to off"
    )
    return decide("block", [Finding("no_evaluation", problem)])


def _compare(evidence: Evidence, baseline: Baseline, scorecard: Scorecard, may_score: bool) -> None:
    plan, archive = evidence.plan, evidence.archive
    comparison = compare_with(plan, archive, baseline, scorecard, may_score)
    peaks = list(compare_with_peaks(plan, archive, baseline, comparison, scorecard, may_score))
    evidence.baselines.append(baseline)
    evidence.comparisons.append(comparison)
    evidence.peaks += peaks
    # A champion's peaks are kept by its promotion. A pull request has none, and may be the next one's baseline.
    if baseline.role != CHAMPION and may_have_fallen(plan, comparison) and not _is_the_commit(evidence, baseline):
        # Meeting a further baseline may raise a peak, but never takes one away.
        known = known_peaks(archive, scorecard.evaluated.system) or {}
        peaks += compare_with_peaks(plan, archive, baseline._replace(peaks=known), comparison, scorecard, may_score)
        keep_peaks(archive, scorecard, known | peaks_after((baseline.peaks or {}) | known, [comparison, *peaks]))


def _is_the_commit(evidence: Evidence, baseline: Baseline) -> bool:
    """A commit that this store has never gated does not become known by being compared with itself."""
    plan, commit, scorecard = evidence.plan, baseline.commit, evidence.scorecard
    if not (commit and scorecard and baseline.peaks is None and plan.candidate.system in commit.systems):
        return False
    used = DependencyLog(plan, evidence.archive.store).of(scorecard.evaluation).of_system()
    return not any(used.find("file", name) for name in commit.changed_files)


def _with_todays_opponent(evidence: Evidence, scorecard: Scorecard) -> None:
    """A preference's threshold is about the first baseline of today, which may not be the one that the run met."""
    for comparison in evidence.comparisons[:1]:
        # A rerun of the champion cannot beat its own answers. Doing worse than them is still a regression.
        is_rerun = comparison.is_with_itself_as_champion and comparison.baseline_evaluation != scorecard.evaluation
        found = comparison.preferences if is_rerun else judged(comparison.preferences, evidence.plan.settings)
        for name, metric in found.items():
            if is_rerun or metric.replicates != scorecard.metrics[name].replicates:
                scorecard.metrics[name] = metric
                scorecard.newest.pop(name, None)


def current_scorecard(plan: Plan, archive: Archive, evaluation: str) -> Scorecard:
    """An evaluation of the plan's candidate, with today's slices, thresholds and verdicts."""
    scorecard = archive.scorecard(evaluation)
    if not (set(plan.slices) <= set(scorecard.sliced_by) and plan.macro_f1s.keys() <= scorecard.metrics.keys()):
        name = f"slices/{digest([plan.slices, plan.macro_f1s])}"
        if not (sliced := archive.note(evaluation, name, Scorecard)):
            from eco_eval.results.summary import with_slices

            archive.save_note(evaluation, name, sliced := with_slices(plan, archive, scorecard))
        scorecard = sliced
    scorecard = with_verdicts(with_todays_misses(plan, archive, scorecard), plan.settings)
    for metrics in (scorecard.metrics, scorecard.newest):
        for name in {*plan.implied - {plan.ecosystem.config.promotion.quality}, *plan.preferences}:
            if name in metrics and not (metrics[name].scored or metrics[name].errors):
                metrics[name].threshold = metrics[name].verdict = None  # unused, or without a baseline
    return scorecard


def with_todays_misses(plan: Plan, archive: Archive, scorecard: Scorecard) -> Scorecard:
    """A graded score misses below its threshold, so a new threshold changes which cases failed."""
    if scorecard.marks == plan.settings.thresholds:
        return scorecard
    name = f"misses/{digest([plan.settings.thresholds, scorecard.sliced_by])}"
    if not (found := archive.note(scorecard.evaluation, name, Scorecard)):
        from eco_eval.results.summary import with_misses

        archive.save_note(scorecard.evaluation, name, found := with_misses(plan, archive, scorecard))
    return found


def _has_labels(plan: Plan, archive: Archive) -> bool:
    return bool(plan.ecosystem.judge.labels or LabelStore(archive.store, plan.name).labels())


def _later_setbacks(plan: Plan, archive: Archive, scorecard: Scorecard | None) -> list[Setback]:
    if scorecard is None:
        return setbacks_since(plan, archive.store, None)
    return [
        setback
        for setback in setbacks_since(plan, archive.store, scorecard.measured_at)
        if setback.run != scorecard.evaluation and not (setback.concerns_scoring and setback.at < scorecard.created)
    ]


def _is_comparable(evidence: Evidence, scorecard: Scorecard) -> bool:
    return not scorecard.preview and not any([*was_measured(evidence), *has_a_sound_judge(evidence)])


def _changes(plan: Plan, champion: Champion, baseline: Scorecard) -> list[str]:
    """What was changed about the measuring since the champion's promotion."""
    then, now = champion.terms, terms_of(plan)
    if not then:  # its scorecard still shows the thresholds
        known = {name: metric.threshold for name, metric in baseline.metrics.items() if metric.threshold is not None}
        then = now | {f"threshold of {name}": as_text(least) for name, least in known.items()}
    changes, parts = changed_terms(then, now), plan.candidate.changed_since(baseline.evaluated)
    # A scorer that a release of eco_eval has revised is no change of the user's, and the champion is scored again.
    for scorer in plan.scorers:
        term = f"metric {scorer.id}"
        if then.get(term) == now[term] and was_edited_since(plan, scorer, baseline.scores):
            changes.append(f"the code or schema of {term} changed")
    if "judge" in parts and then.get("judge") == now.get("judge"):
        changes.append("the judge changed")
    return changes + ["the smoke set changed"] * ("smoke set" in parts)
