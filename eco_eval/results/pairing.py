"""Two evaluations, paired case by case under today's scorers and judge."""

from collections.abc import Sequence

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison, Difference
from eco_eval.results.scorecard import Scorecard
from eco_eval.results.table import Column, Table, load_table
from eco_eval.run.engine import Engine
from eco_eval.run.limits import too_many_errors
from eco_eval.run.scoring import scores_key, stored_scores
from eco_eval.scorers.base import Scorer
from eco_eval.stats.better import is_really_ahead
from eco_eval.stats.intervals import Clusters
from eco_eval.stats.paired import paired_test
from eco_eval.store.digest import digest

MAX_CHANGED_CASES = 0.05


def compare(
    plan: Plan,
    archive: Archive,
    baseline: Scorecard,
    challenger: Scorecard,
    session: Session,
    retry_errors: bool = False,
) -> Comparison:
    """Either side's stored outputs are scored again if the scorers or the judge have changed since."""
    before = _scored_table(plan, archive, baseline, session, retry_errors)
    after = _scored_table(plan, archive, challenger, session, False)
    old_rows = {case.name: row for row, case in enumerate(before.cases)}
    shared = [(old_rows[case.name], row) for row, case in enumerate(after.cases) if case.name in old_rows]
    same = [(old, new) for old, new in shared if _identical(before.cases[old], after.cases[new])]
    comparison = Comparison(
        baseline=baseline.candidate,
        challenger=challenger.candidate,
        baseline_evaluation=baseline.evaluation,
        same_system=baseline.evaluated.system == challenger.evaluated.system,
        cases=len(same),
        added=len(after.cases) - len(shared),
        removed=sorted(old_rows.keys() - {case.name for case in after.cases}),
        edited=[after.cases[new].name for _, new in sorted({*shared} - {*same})],
    )
    if (lost := len(before.cases) - len(same)) > MAX_CHANGED_CASES * len(before.cases):
        comparison.obstacle = (
            f"{lost} of the {len(before.cases)} cases that {baseline.candidate} was measured on are removed or edited. "
            "Put them back, or use `promote --override REASON`"
        )
    if same:
        _pair(plan, comparison, before, after, [old for old, _ in same], [new for _, new in same])
    return comparison


def unscored_by(plan: Plan, archive: Archive, scorecard: Scorecard, judge_revision: str | None) -> list[Scorer]:
    """Today's scorers that have not yet seen this evaluation's outputs."""
    last_parts = [[*archive.batch(archive.run(run_id), plan.golden).parts()][-1] for run_id in scorecard.runs]
    return [
        scorer
        for scorer in plan.scorers
        if not all(
            archive.store.exists(part.scores_key(scores_key(plan, scorer, judge_revision))) for part in last_parts
        )
    ]


def difference_of(before: Column, after: Column, lower_is_better: bool, clusters: Clusters | None) -> Difference | None:
    """Rows are the same cases on both sides."""
    if not (paired := paired_test(before.values, after.values, after.weights, clusters)):
        return None
    gain = -paired.difference if lower_is_better else paired.difference
    return Difference(
        cases=paired.cases,
        baseline=paired.before,
        challenger=paired.after,
        difference=paired.difference,
        band=paired.band,
        interval=paired.interval,
        p_value=paired.p_value,
        p_better=paired.p_lower if lower_is_better else paired.p_higher,
        p_worse=paired.p_higher if lower_is_better else paired.p_lower,
        worst_case=paired.margin - gain,
        detectable=paired.detectable,
        improved=is_really_ahead(gain, paired.band, paired.p_lower if lower_is_better else paired.p_higher),
    )


def _scored_table(plan: Plan, archive: Archive, scorecard: Scorecard, session: Session, retry_errors: bool) -> Table:
    batches = [archive.batch(archive.run(run_id), plan.golden) for run_id in scorecard.runs]
    scorers = plan.scorers if retry_errors else unscored_by(plan, archive, scorecard, session.judge_revision)
    Engine.of(plan, session, None, scorers).run(batches)
    return load_table(batches, stored_scores(plan, session.judge_revision))


def _identical(old: Case, new: Case) -> bool:
    # By hash, since Python holds true equal to 1. A label changes neither the question nor its answer.
    return old is new or digest([old.inputs, old.expected]) == digest([new.inputs, new.expected])


def _pair(
    plan: Plan, comparison: Comparison, before: Table, after: Table, old_rows: Sequence[int], new_rows: Sequence[int]
) -> None:
    clusters = after.clusters(plan.settings.cluster_by)
    for name, scorer in plan.scorer_of.items():
        old, new = before.columns[name].rows(old_rows), after.columns[name].rows(new_rows)
        if too_many_errors(old.error_rate, plan.settings.max_error_rate):
            comparison.unpaired[name] = f"{old.error_rate:.0%} of the baseline's outputs could not be scored"
        elif found := difference_of(old, new, scorer.lower_is_better, None if clusters is None else clusters[new_rows]):
            comparison.metrics[name] = found
    change = after.miss_rates(plan)[new_rows] - before.miss_rates(plan)[old_rows]
    names = [after.cases[row].name for row in new_rows]
    comparison.broken = [name for name, rise in zip(names, change, strict=True) if rise > 0.5]
    comparison.fixed = [name for name, rise in zip(names, change, strict=True) if rise < -0.5]
