"""Why a few cases were missed, so that a scorecard of zeros names its cause."""

import numpy as np

from eco_eval.plan.plan import Plan
from eco_eval.results.table import Table, misses_mark
from eco_eval.run.log import Batch
from eco_eval.run.records import StoredScores

MOST_METRICS = 4
LONGEST_REASON = 300


def explain_misses(plan: Plan, batch: Batch, table: Table, scores: list[StoredScores]) -> list[str]:
    """Each metric's first miss in the latest run, with its scorer's reason. Target errors are told apart."""
    table = table.newest()
    told: list[str] = []
    for stored in scores:
        for position, name in enumerate(stored.metrics):
            missed = np.argwhere(misses_mark(plan, name, table.columns[name].values) & ~table.failed)
            if len(missed) and len(told) < MOST_METRICS:
                row, replicate = missed[0].tolist()
                score = batch.log.batch([table.cases[row]]).scores(stored.key)[replicate][position]
                if score.reason:
                    told.append(f"case {table.cases[row].name} misses {name}: {score.reason[:LONGEST_REASON]}")
    return told
