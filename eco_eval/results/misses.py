"""Finds out why cases were missed: the cause of each miss, and a few of the scorers' reasons as examples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from eco_eval.plan.plan import Plan
from eco_eval.results.table import Table
from eco_eval.run.log import Batch
from eco_eval.run.records import StoredScores
from eco_eval.scorers.details import CAUSES, cause_of

MOST_METRICS = 4
LONGEST_REASON = 300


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
