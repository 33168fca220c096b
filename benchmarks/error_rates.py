"""How often the gate and the promotion rule are wrong, by seeded simulation of the product's own arithmetic.

In the simulated system 70% of cases are always right, 10% always wrong and 20% coin flips: its true score is 0.8.
"""

import numpy as np

from eco_eval.gate.baseline import with_regressions
from eco_eval.results.comparison import Comparison
from eco_eval.results.metrics import median_and_band
from eco_eval.results.pairing import difference_of
from eco_eval.results.table import Column
from eco_eval.results.verdict import verdict_of
from eco_eval.stats.rerun import has_changed

TRUE_SCORE = 0.8
MAX_BAND = 0.05


def draw(rng, cases, replicates=3, drop=0.0):
    """One run. A drop takes the same share off every case's chance."""
    chances = np.repeat([1.0, 0.0, 0.5], [cases * 7 // 10, cases // 10, cases // 5]) * (1 - drop / TRUE_SCORE)
    values = (rng.random((cases, replicates)) < chances[:, None]).astype(float)
    return Column(values, np.zeros(values.shape, bool), np.ones(cases))


def passes(column):
    return verdict_of(median_and_band(column, False), TRUE_SCORE, MAX_BAND) in ("pass", "within_noise")


def refused(rng, cases, drop=0.0, replicates=3):
    return not passes(draw(rng, cases, replicates, drop))


def fails(rng, cases):
    return verdict_of(median_and_band(draw(rng, cases), False), TRUE_SCORE, MAX_BAND) == "fail"


def passes_after_reruns(rng, cases, drop, runs):
    pooled = draw(rng, cases, drop=drop)
    for _ in range(runs - 1):
        run = draw(rng, cases, drop=drop)
        pooled = run if has_changed(pooled.values, run.values, run.weights) else pooled.beside(run)
    return passes(pooled)


def regresses(rng, cases, drop=0.0, metrics=1):
    found = {str(n): difference_of(draw(rng, cases), draw(rng, cases, drop=drop), False, None) for n in range(metrics)}
    return bool(with_regressions(Comparison("a", "b", "a", False, cases, metrics=found), list(found)).regressions)


def takes_prod(rng, cases, drop=0.0):
    return difference_of(draw(rng, cases, drop=drop), draw(rng, cases), False, None).improved


def rate(event, trials, *arguments, **options):
    rng = np.random.default_rng(0)
    return sum(event(rng, *arguments, **options) for _ in range(trials)) / trials


EVENTS = {
    "At its threshold: `fail`": (fails, {}),
    "At its threshold: `fail` or `inconclusive`": (refused, {}),
    "Unchanged, one gated metric: regresses": (regresses, {}),
    "Unchanged, five gated metrics: any regresses": (regresses, {"metrics": 5}),
    "Equal challenger: takes prod": (takes_prod, {}),
    "5 points short of its threshold: refused": (refused, {"drop": 0.05}),
    "The same, 10 replicates": (refused, {"drop": 0.05, "replicates": 10}),
    "5 points short: allowed after 4 runs": (passes_after_reruns, {"drop": 0.05, "runs": 4}),
    "5 points below the champion: regresses": (regresses, {"drop": 0.05}),
    "5 points above the champion: takes prod": (takes_prod, {"drop": 0.05}),
}

if __name__ == "__main__":
    print("| System and outcome | 50 cases | 200 | 1,000 |\n|---|---|---|---|")
    for name, (event, options) in EVENTS.items():
        print(f"| {name} |", *(f"{rate(event, 2000, cases, **options):.1%} |" for cases in (50, 200, 1000)), flush=True)
