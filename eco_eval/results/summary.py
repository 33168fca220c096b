"""Builds a run's scorecard, adding in the earlier runs of the same candidate, and finds out why cases were missed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from msgspec.structs import replace

from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Usage
from eco_eval.results.archive import Archive
from eco_eval.results.classes import add_classes, add_fields, add_longer_won, macro_f1_by_case
from eco_eval.results.metrics import summarise, summarise_resources, summarise_tool_use, tool_counter
from eco_eval.results.scorecard import Metric, Note, Scorecard
from eco_eval.results.table import Calls, Table, load_table
from eco_eval.results.thresholds import judged, with_verdicts
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.limits import too_many_errors
from eco_eval.run.log import Batch
from eco_eval.run.records import JudgeStanding, Run, SmokeResult, StoredScores
from eco_eval.run.scoring import stored_scores
from eco_eval.run.spending import Spending
from eco_eval.run.trial import usage_of
from eco_eval.scorers.base import CAUSES, cause_of
from eco_eval.stats.paired import has_changed, has_recovered
from eco_eval.store.keys import Lock

REUSED_OUTPUTS = "Some cases have fewer recorded outputs than replicates. Copies understate the noise."
MOST_METRICS = 4
LONGEST_REASON = 300


def write_scorecard(plan: Plan, archive: Archive, run: Run, spending: Spending) -> Scorecard:
    """Finish the run. Its scorecard is written once and never changed."""
    with archive.store.lock(Lock.RUNS(plan.name)):
        if not archive.is_finished(run.id):
            archive.store.save(archive.scorecard_key(run.id), _build(plan, archive, run, spending))
    return archive.scorecard(run.id)


def metrics_of(plan: Plan, table: Table) -> dict[str, Metric]:
    groups, clusters = {label: table.groups(label) for label in plan.slices}, table.clusters(plan.settings.cluster_by)
    scorer_of = plan.scorer_of
    metrics = {}
    for name, column in table.columns.items():
        metrics[name] = summarise(column, scorer_of[name].lower_is_better, groups, clusters)
        if label := plan.classes.get(name):
            add_classes(metrics[name], column, plan.golden.rows_with(label))
        elif scorer_of[name].has_fields:
            add_fields(metrics[name], column)
        elif scorer_of[name].needs_opponent:
            add_longer_won(metrics[name], column)
    for name, source in plan.macro_f1s.items():
        by_case = macro_f1_by_case(table.columns[source], table.columns[source])
        metrics[name] = summarise(by_case[0], clusters=clusters) if by_case else Metric(None, 0.0)
    return metrics


def verdicts_on(plan: Plan, table: Table) -> dict[str, Metric]:
    """Each metric and resource against its threshold, for work that has no scorecard yet."""
    tools = summarise_tool_use(table.calls, plan) if table.calls[-1].tool_use else {}
    return judged(metrics_of(plan, table) | summarise_resources(table.calls) | tools, plan.settings)


def with_slices(plan: Plan, archive: Archive, scorecard: Scorecard) -> Scorecard:
    """The scorecard broken down by the labels that are configured now. That needs no new run."""
    table = load_table(archive.batches(scorecard.runs, plan.golden), scorecard.scores)
    newest = scorecard.newest and scorecard.newest | metrics_of(plan, table.newest(scorecard.newest_replicates))
    return replace(scorecard, metrics=metrics_of(plan, table), newest=newest, sliced_by=plan.slices)


def with_misses(plan: Plan, archive: Archive, scorecard: Scorecard) -> Scorecard:
    """The scorecard with the cases that miss today's thresholds."""
    batches = archive.batches(scorecard.runs, plan.golden)
    return replace(scorecard, **_misses(plan, batches, load_table(batches, scorecard.scores), scorecard.scores))


def _misses(plan: Plan, batches: Sequence[Batch], table: Table, scores: list[StoredScores]) -> dict[str, Any]:
    causes = find_causes(plan, batches, table, scores)
    rates = dict(zip((case.name for case in table.cases), table.miss_rates(plan).tolist(), strict=True))
    return {
        "always_pass": sum(not rate for rate in rates.values()) / len(rates),
        "flaky": [name for name, rate in rates.items() if 0 < rate < 1],
        "miss_rate": rates,
        "causes": dict(Counter(causes.values()).most_common()),
        "case_causes": causes,
        "marks": plan.settings.thresholds,
    }


def _build(plan: Plan, archive: Archive, run: Run, spending: Spending) -> Scorecard:
    judge = archive.note(run.id, "judge", JudgeStanding)
    scores = stored_scores(plan, judge.revision if judge else None)
    runs = [*map(archive.run, run.earlier), run]
    batches = [archive.batch(each, plan.golden) for each in runs]
    table, notes = load_table(batches, scores, tool_counter(plan)), []
    if run.earlier and (changed := _changed_in_latest_run(plan, table)):
        told = f"This run differs from the earlier ones beyond noise ({changed}), so only it counts."
        runs, table, notes = [run], table.newest(), [Note("changed", told, fields={"figure": changed})]
    elif run.earlier:
        notes = [Note("pooled", "This run's replicates were added to the earlier ones of this candidate.")]
    newest = min(run.newest_replicates or batches[-1].replicates, table.replicates)
    is_pooled = newest < table.replicates
    latest, failed = table.calls[-1], table.failed
    went_beyond = run.stopped_early or (run.auto and archive.note(run.id, "rechecks", dict))
    uncounted = batches[-1].trials_beyond() if went_beyond else []
    latest.usage.add(usage_of(uncounted))
    latest.usage.notes = (billed := spending.total("target")).notes
    usage = {"target": Usage() if run.rescores else latest.usage, "judge": spending.total("judge")}
    if plan.simulator:
        usage["simulator"] = spending.total("simulator")
    source = run.rescores or (run.earlier[-1] if len(runs) > 1 else None)
    if billed.reused or (source and archive.scorecard(source).reused_outputs):
        notes.append(Note("reused_outputs", REUSED_OUTPUTS))
    scorecard = Scorecard(
        ecosystem=plan.name,
        candidate=plan.candidate.key,
        evaluation=run.id,
        created=datetime.now(UTC),
        cases=len(table.cases),
        replicates=failed.shape[1],
        preview=run.preview,
        commit=run.commit,
        interpreter=run.interpreter,
        stopped_early=run.stopped_early,
        calls_saved=run.cases * run.replicates - len(batches[-1]) - len(uncounted),
        metrics=metrics_of(plan, table),
        newest=metrics_of(plan, table.newest(newest)) | _resources(plan, table.calls[-1:]) if is_pooled else {},
        newest_replicates=newest if is_pooled else None,
        sliced_by=plan.slices,
        called_at=archive.scorecard(run.rescores).measured_at if run.rescores else None,
        resources=_resources(plan, table.calls),
        target_errors=int(failed.sum()),
        target_error_rate=float(max(failed.mean(), latest.failed.mean())),
        first_target_error=next((calls.first_error for calls in reversed(table.calls) if calls.first_error), None),
        wrong_builds=sum(calls.wrong_builds for calls in table.calls),
        **_misses(plan, batches[-len(runs) :], table, scores),
        example_misses=explain_misses(plan, batches[-1], table, scores),
        usage=usage,
        smoke=archive.note(run.id, "smoke", SmokeResult),
        judge=judge,
        evaluated=replace(plan.candidate, system=DependencyLog(plan, archive.store).system_of(run.id)),
        runs=[each.id for each in runs],
        scores=scores,
        notes=[*notes, *_notes_on_calls(plan, judge, table, usage)],
    )
    return with_verdicts(scorecard, plan.settings)


def _resources(plan: Plan, runs: Sequence[Calls]) -> dict[str, Metric]:
    return summarise_resources(runs) | summarise_tool_use(runs, plan)


def _changed_in_latest_run(plan: Plan, table: Table) -> str | None:
    """What moved by more than noise, if anything did."""
    if len({calls.wrong_builds > 0 for calls in table.calls}) > 1:
        return "the build that answered"
    split, scorer_of = -table.calls[-1].failed.shape[1], plan.scorer_of
    failed = table.failed.astype(float)
    was_unmeasured = too_many_errors(failed[:, :split].mean(), plan.settings.max_error_rate)
    if was_unmeasured and has_recovered(failed[:, :split], failed[:, split:]):
        return "target errors"
    series = {"target errors": (-failed, np.ones(len(table.cases)))} | {
        name: (-column.values if scorer_of[name].lower_is_better else column.values, column.weights)
        for name, column in table.columns.items()
    }
    moved = (
        name for name, (values, weights) in series.items() if has_changed(values[:, :split], values[:, split:], weights)
    )
    return next(moved, None)


def _notes_on_calls(plan: Plan, judge: JudgeStanding | None, table: Table, usage: dict[str, Usage]) -> Iterator[Note]:
    served = {str(plan.ecosystem.serving.get(key)) for key in ("model", "llm")} | table.calls[-1].usage.models
    if judge and {judge.model, judge.revision} & served - {"local"}:
        told = f"{judge.model} grades its own answers, so they may score too well. Set JUDGE_MODEL to another model."
        yield Note("self_graded", told)
    if leaks := sum(calls.redacted for calls in table.calls):
        told = f"{leaks} outputs held a secret from the environment. It was removed before they were stored."
        yield Note("redacted", told, fields={"outputs": str(leaks)})
    yield from (Note("other", told) for told in sorted(usage["target"].notes | usage["judge"].notes))


def explain_misses(plan: Plan, batch: Batch, table: Table, scores: list[StoredScores]) -> list[str]:
    """Each metric's first miss in the latest run, with the scorer's reason. Failed calls are left out."""
    table = table.newest()
    told: list[str] = []
    for stored in scores:
        for position, name in enumerate(stored.metrics):
            missed = np.argwhere(plan.is_miss(name, table.columns[name].values) & ~table.failed)
            if len(missed) and len(told) < MOST_METRICS:
                row, replicate = missed[0].tolist()
                score = batch.log.batch([table.cases[row]]).scores(stored.key)[replicate][position]
                if score.reason:
                    told.append(f"case {table.cases[row].name} misses {name}: {score.reason[:LONGEST_REASON]}")
    return told


def find_causes(plan: Plan, batches: Sequence[Batch], table: Table, scores: list[StoredScores]) -> dict[str, str]:
    """The cause of each missed case that has one: the commonest over its replicates."""
    scorer_of, shape = plan.scorer_of, table.failed.shape
    # A scorer's cause counts only where that scorer saw a miss.
    missed_by = {
        stored.key: np.any([plan.is_miss(name, table.columns[name].values) for name in stored.metrics], axis=0)
        for stored in scores
        if scorer_of.keys() >= set(stored.metrics) and scorer_of[stored.metrics[0]].names_causes
    }
    rows = np.flatnonzero(np.any([np.zeros(shape, bool), *missed_by.values()], axis=(0, 2)))
    cases, first = [table.cases[row] for row in rows], 0
    counts: dict[str, Counter[str]] = {case.name: Counter() for case in cases}
    for batch in batches if cases else ():
        read = {key: batch.log.batch(cases, batch.replicates).scores(key) for key in missed_by}
        for slot, (index, replicate) in enumerate(np.ndindex(len(cases), batch.replicates)):
            missed = (read[key][slot][0] for key in read if missed_by[key][rows[index], first + replicate])
            if cause := cause_of(missed):
                counts[cases[index].name][cause] += 1
        first += batch.replicates
    return {name: max(CAUSES, key=own.__getitem__) for name, own in counts.items() if own}
