"""Repeats only the cases that could turn a lean into a regression, in place of a second replicate of them all.

Those are the cases on which the baseline's own replicates disagree, since nearly all the noise is in them. The
candidate's scores have no say in the choice, so each case's mean stays unbiased. The repeats decide only whether the
run goes on: the scorecard holds whole replicates.
"""

from collections.abc import Callable, Sequence

import numpy as np

from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.settled import Rechecks, contested, recheck_key
from eco_eval.plan.plan import Plan
from eco_eval.results.comparison import Comparison, Contrast
from eco_eval.results.live import LiveRun
from eco_eval.results.table import Table
from eco_eval.results.verdict import DUST
from eco_eval.spec.config import FULL_REPLICATES
from eco_eval.stats.better import Difference
from eco_eval.stats.noise import case_means

NOISE_COVERED, MOST_CASES = 0.99, 0.6
"""The share of the baseline's noise that is repeated, and the largest share of the cases that this is worth."""


def recheck(
    plan: Plan, run: LiveRun, baselines: Sequence[Table], compare: Callable[[Table], Sequence[Comparison]]
) -> Rechecks:
    """Each contested difference after the repeats. The run has one replicate of every case."""
    rechecks: dict[str, Difference] = {}
    comparisons = compare(first := run.so_far(rows := range(len(run.order)), 1))
    if any(with_regressions(each, plan).regressions for each in comparisons):
        return rechecks  # the gate would refuse this replicate by itself
    for replicates in range(2, FULL_REPLICATES + 1):
        doubts = [
            (side, each) for side, found in enumerate(comparisons) for each in contested(plan, found, 1, rechecks)
        ]
        flaky = {row for side, each in doubts for row in _flaky_rows(baselines[side], first, each)}
        if not 0 < len(flaky) <= MOST_CASES * len(rows):
            break
        run.start(sorted(flaky), replicates)
        run.finish()
        again = [{each.name: each.found for each in found.contrasts} for found in compare(run.so_far(rows, replicates))]
        rechecks |= {recheck_key(each): again[side][each.name] for side, each in doubts if each.name in again[side]}
    return rechecks


def _flaky_rows(baseline: Table, table: Table, contrast: Contrast) -> list[int]:
    """The fewest rows of a metric or slice that hold nearly all of the baseline's noise in it."""
    values = baseline.columns[contrast.metric].values
    squares = np.nansum((values - case_means(values)[:, None]) ** 2, axis=1)
    by_name = dict(zip((case.name for case in baseline.cases), squares, strict=True))
    noise = np.array([by_name.get(case.name, 0) for case in table.cases])
    members = table.groups(contrast.label).get(contrast.value or "") if contrast.label else None
    rows = sorted(members or range(len(noise)), key=lambda row: -noise[row])
    held = np.cumsum(noise[rows])
    return rows[: np.searchsorted(held, NOISE_COVERED * held[-1]) + 1] if held[-1] > DUST else []
