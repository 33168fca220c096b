"""Two evaluations, paired case by case under today's scorers and judge."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from eco_eval.dependencies.record import Dependencies
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case
from eco_eval.judges.base import TIE
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.classes import macro_f1_by_case, never_right
from eco_eval.results.comparison import Comparison, Contrast, bare_comparison
from eco_eval.results.opponent import against_evaluation, on_its_own, opponent_id
from eco_eval.results.results import Results
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.summary import metrics_of
from eco_eval.results.table import Column, Table, load_table
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.engine import Engine
from eco_eval.run.limits import too_many_errors
from eco_eval.run.log import Batch
from eco_eval.run.records import StoredScores
from eco_eval.run.scoring import scores_key, stored_scores
from eco_eval.scorers.base import key_of
from eco_eval.scorers.correctness import AnswerScorer
from eco_eval.scorers.python import PythonScorer
from eco_eval.scorers.rubric import Preference
from eco_eval.stats.better import Difference
from eco_eval.stats.noise import Clusters
from eco_eval.stats.paired import paired_test
from eco_eval.store.digest import digest

MAX_LOST_CASES = 0.05
EITHER_SIDES_CASES = "the cases", "that either side gave its label"
SMALLEST_SLICE = 5
"""No loss on fewer cases can be significant."""
FEWEST_LEFT = 0.1
"""A metric that keeps under this share of its cases, and too few to show a loss, has stopped applying."""


def compare(
    plan: Plan,
    archive: Archive,
    baseline: Scorecard,
    challenger: Scorecard,
    session: Session,
    retry_errors: bool = False,
    baseline_archive: Archive | None = None,
    own_cases: int = 0,
) -> Comparison:
    """Compare two evaluations. Outputs are scored again if the scorers, the judge or the expected values changed.

    A git baseline is also run on the cases that were added since. The removed ones are a share of its `own_cases`.
    """
    cases = archive.batch(archive.run(challenger.evaluation), plan.golden).cases
    theirs = baseline_archive or archive
    plan = against_evaluation(plan, archive, opponent_id(theirs, baseline))
    before = baseline_table(plan, theirs, baseline, cases, session, retry_errors)
    after = scored_table(plan, archive, challenger, cases, session, retry_errors and bool(plan.preferences))
    comparison = bare_comparison(baseline, challenger)
    if plan.preferences:
        comparison.preferences = {
            name: each for name, each in metrics_of(plan, after).items() if name in plan.preferences
        }
    then, now = _by_name(theirs.batch(theirs.run(baseline.evaluation), plan.golden).cases), _by_name(cases)
    unreached = unreached_cases(plan, archive, challenger)
    then = {name: case for name, case in then.items() if name not in unreached}
    comparison.added = len(now.keys() - then.keys() - unreached_cases(plan, theirs, baseline))
    comparison.removed = sorted(then.keys() - now.keys())
    comparison.edited = [name for name, case in now.items() if name in then and not _same(then[name], case)]
    pair(plan, comparison, before, after, challenger.newest_replicates)
    had = own_cases or len(then)
    if (lost := len(then) - comparison.cases) > MAX_LOST_CASES * had:
        comparison.obstacle = (
            f"{lost} of the {had} cases that {baseline.candidate} had are removed, or ask something else now"
        )
    elif len({each.evaluated.parts.get("simulator") for each in (baseline, challenger)} - {None}) > 1:
        comparison.obstacle = (
            f"{baseline.candidate} was measured with another simulator, which may be easier or harder to please"
        )
    return comparison


def unreached_cases(plan: Plan, archive: Archive, scorecard: Scorecard) -> set[str]:
    """The cases of its golden set that a preview, or a run that stopped early, did not try. They were not removed."""
    if not scorecard.preview:
        return set()
    run = archive.run(scorecard.evaluation)
    whole = archive.cases(msgspec.structs.replace(run, cases=sys.maxsize), plan.golden)
    return {case.name for case in whole} - {case.name for case in archive.batch(run, plan.golden).cases}


def baseline_table(
    plan: Plan, archive: Archive, scorecard: Scorecard, cases: Sequence[Case], session: Session, retry: bool = False
) -> Table:
    """A baseline's scores. On a preference it ties with itself, and has no score if it is not the opponent."""
    table = scored_table(on_its_own(plan), archive, scorecard, cases, session, retry)
    for scorer in plan.scorers:
        if isinstance(scorer, Preference):
            table.columns[scorer.id] = column = Column.empty(table.failed.shape)
            column.values[:] = TIE if scorer.opponent_id == opponent_id(archive, scorecard) else np.nan
    return table


def scored_table(
    plan: Plan, archive: Archive, scorecard: Scorecard, cases: Sequence[Case], session: Session, retry: bool = False
) -> Table:
    """An evaluation's outputs under today's scorers, scored against what `cases` expect."""
    batches, stored = as_expected_by(plan, archive, scorecard, cases, session.judge_revision)
    due = {
        each.key: scorer
        for each, scorer in zip(stored, plan.scorers, strict=True)
        if retry or not _has_scores(batches, each.key)
    }
    Engine(session, None, due, plan.ecosystem.judge).run(batches)
    return load_table(batches, stored)


def is_scored_alike(plan: Plan, archive: Archive, baseline: Scorecard, challenger: Scorecard) -> bool:
    """Whether the two can be compared without calling a judge or the user's code."""
    cases = archive.batch(archive.run(challenger.evaluation), plan.golden).cases
    batches, stored = as_expected_by(on_its_own(plan), archive, baseline, cases, challenger.judge_revision)
    return all(_has_scores(batches, each.key) for each in stored)


def has_met(plan: Plan, archive: Archive, challenger: Scorecard, opponent: str) -> bool:
    """Whether the judge has already compared the challenger's outputs with the opponent's."""
    plan, batches = against_evaluation(plan, archive, opponent), archive.batches(challenger.runs, plan.golden)
    keys = (scores_key(plan, each, challenger.judge_revision) for each in plan.scorers if each.needs_opponent)
    return all(_has_scores(batches, key) for key in keys)


def pair(
    plan: Plan, comparison: Comparison, before: Table, after: Table, newest: int | None = None, *, slices: bool = True
) -> None:
    """Fill in the differences on the cases that both sides were asked. `newest` replicates are also paired alone."""
    rows = {case.name: row for row, case in enumerate(before.cases)}
    new_rows = [
        row
        for row, case in enumerate(after.cases)
        if case.name in rows and _same(before.cases[rows[case.name]].asked, case.asked)
    ]
    old_rows = [rows[after.cases[row].name] for row in new_rows]
    comparison.cases, comparison.marks = len(new_rows), plan.settings.thresholds
    comparison.sliced_by, comparison.tolerances = plan.compared_slices, plan.tolerances
    if not new_rows:
        return
    shared = Table([after.cases[row] for row in new_rows], {}, [])
    clusters = shared.clusters(plan.settings.cluster_by)
    groups = {
        (label, value): members
        for label in (plan.compared_slices if slices else ())
        for value, members in shared.groups(label).items()
        if SMALLEST_SLICE <= len(members) < len(new_rows)
    }
    for name, scorer in plan.scorer_of.items():
        old, new = before.columns[name].rows(old_rows), after.columns[name].rows(new_rows)
        if too_many_errors(old.error_rate, plan.settings.max_error_rate):
            comparison.unpaired[name] = f"{old.error_rate:.0%} of the baseline's outputs could not be scored"
            continue
        if scorer.needs_opponent and too_many_errors(new.error_rate, plan.settings.max_error_rate):
            comparison.unpaired[name] = f"{new.error_rate:.0%} of the pairs could not be judged"
            continue
        had, has = (int((~np.isnan(side.values)).any(axis=1).sum()) for side in (old, new))
        has_vanished = has < SMALLEST_SLICE <= had and has < FEWEST_LEFT * had
        if has_vanished and not (scorer.outputs_choose_its_cases or scorer.needs_opponent):
            comparison.unpaired[name] = f"it scored {had} of the baseline's cases, and applies to {has or 'none'} now"
            comparison.vanished.append(name)
            continue
        # Under a preference, most pairs are won or lost by chance. So a false win and a false loss share the level.
        sides = 2 if scorer.needs_opponent else 1
        test = partial(
            difference_of, lower_is_better=scorer.lower_is_better, tolerance=plan.tolerances[name], sides=sides
        )
        for column in [new, new.last(newest)] if newest else [new]:
            if scorer.outputs_choose_its_cases and (rows_given := _either_sides_cases(old, column)):
                own = None if clusters is None else clusters[rows_given]
                if found := test(*(_as_no_mistake(side).rows(rows_given) for side in (old, column)), clusters=own):
                    comparison.parts.append(Contrast(name, found, *EITHER_SIDES_CASES, newest_only=column is not new))
            if not (found := test(old, column, clusters=clusters)):
                continue
            comparison.add(Contrast(name, found, newest_only=column is not new))
            lost = _lost(plan, name, shared, old, column) if slices else {}
            for (label, value), members in (groups | lost).items():
                own = None if clusters is None else clusters[members]
                if found := test(old.rows(members), column.rows(members), clusters=own):
                    comparison.add(Contrast(name, found, label, value, column is not new, (label, value) in lost))
    for name, source in plan.macro_f1s.items():
        old, new = before.columns[source].rows(old_rows), after.columns[source].rows(new_rows)
        for column in [new, new.last(newest)] if newest else [new]:
            by_case = macro_f1_by_case(old, column)
            if by_case and (found := difference_of(*by_case, False, clusters, plan.tolerances[name])):
                comparison.add(Contrast(name, found, newest_only=column is not new))
    change = after.miss_rates(plan)[new_rows] - before.miss_rates(plan)[old_rows]
    comparison.broken = [case.name for case, rise in zip(shared.cases, change, strict=True) if rise > 0.5]
    comparison.fixed = [case.name for case, rise in zip(shared.cases, change, strict=True) if rise < -0.5]


def _lost(plan: Plan, metric: str, shared: Table, before: Column, after: Column) -> dict[tuple[str, str], list[int]]:
    """The rows of each class or field that the challenger has lost altogether, by its label and value."""
    label = plan.classes.get(metric)
    lost = never_right(before, after, is_fields=not label) if label or plan.scorer_of[metric].has_fields else {}
    spelt = {key_of(value): value for value in shared.groups(label)} if label and lost else {}
    return {(label or "field", spelt.get(key, key)): rows for key, rows in lost.items()}


def _either_sides_cases(before: Column, after: Column) -> list[int]:
    """A precision falls through cases that the baseline stayed out of, so those are paired too, as no mistake."""
    if not (before.is_scored and after.is_scored) or np.nanmean(after.values) >= np.nanmean(before.values):
        return []
    return np.flatnonzero(~np.isnan(np.hstack([before.values, after.values])).all(axis=1)).tolist()


def _as_no_mistake(column: Column) -> Column:
    return replace(column, values=np.nan_to_num(column.values, nan=1.0))


def difference_of(
    before: Column,
    after: Column,
    lower_is_better: bool,
    clusters: Clusters | None,
    tolerance: float = 0.0,
    sides: int = 1,
) -> Difference | None:
    """Test one metric's difference. Both columns must have the same cases in the same order."""
    return paired_test(
        before.values,
        after.values,
        after.weights,
        clusters,
        lower_is_better=lower_is_better,
        tolerance=tolerance,
        sides=sides,
    )


def as_expected_by(
    plan: Plan, archive: Archive, scorecard: Scorecard, cases: Sequence[Case], judge_revision: str | None
) -> tuple[list[Batch], list[StoredScores]]:
    """An evaluation's trials, and the keys of their scores, with the expectations that were edited in `cases`."""
    batches = archive.batches(scorecard.runs, plan.golden)
    stored, now = stored_scores(_for_scoring(plan, archive, scorecard), judge_revision), _by_name(cases)
    edited = {
        old.name: new
        for old in batches[-1].log.cases
        if (new := now.get(old.name, old)) is not old and _same(old.asked, new.asked) and not _same(old.test, new.test)
    }
    if not edited:
        return batches, stored
    revised, edits = [edited.get(case.name, case) for case in batches[-1].log.cases], digest(list(edited.values()))
    return (
        [replace(batch.log, cases=revised).batch(replicates=batch.replicates) for batch in batches],
        [StoredScores(digest([each.key, edits]), each.metrics) for each in stored],
    )


def _for_scoring(plan: Plan, archive: Archive, scorecard: Scorecard) -> Plan:
    """A Python scorer's key covers its code. Its old scores are good only while the files that it read are, too."""
    if not any(isinstance(scorer, PythonScorer) for scorer in plan.scorers):
        return plan
    log = DependencyLog(plan, archive.store)
    runs = Archive(archive.store, plan.name).evaluation_ids(plan.candidate.hash)[:1]
    if archive.ecosystem == plan.name:  # a baseline from a file does not say what its scorers read
        same_metrics = scorecard.evaluated.parts["metrics"] == plan.candidate.parts["metrics"]
        if same_metrics and not log.changes_since(scorecard.evaluation, Dependencies.without_rewritten):
            return plan
        runs.append(scorecard.evaluation)
    return replace(plan, scoring_state=digest([log.present.fingerprint(log.of(run_id)) for run_id in runs]))


def _has_scores(batches: Sequence[Batch], key: str) -> bool:
    """Parts are scored in order, so the last one tells."""
    last_parts = (next(batch.log.batch(batch.cases[-1:]).parts()) for batch in batches)
    return all(part.log.store.exists(part.scores_key(key)) for part in last_parts)


def _by_name(cases: Sequence[Case]) -> dict[str, Case]:
    return {case.name: case for case in cases}


def _same(old: object, new: object) -> bool:
    # Hashes are compared, because in Python True == 1.
    return old is new or digest(old) == digest(new)


def reworded_share(plan: Plan, before: Results, after: Results) -> float:
    """The share of the cases on both sides that now have an answer which they never had before."""
    old, new = _answers(plan, before), _answers(plan, after)
    shared = old.keys() & new.keys()
    return sum(not new[name] <= old[name] for name in shared) / max(len(shared), 1)


def _answers(plan: Plan, results: Results) -> dict[str, set[int]]:
    readers, answers = [each.reader for each in plan.scorers if isinstance(each, AnswerScorer)], defaultdict(set)
    for trial in results.all_trials():
        output = msgspec.json.decode(trial.output) or {}
        answers[trial.case].add(hash(folded(" ".join(reader.answer(output) for reader in readers))))
    return answers
