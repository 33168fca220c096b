"""How many calls a sweep of six variants on 200 cases takes, and how often it recommends the right one.

The product's own race is run on seeded simulated scores: 70% of cases always right, 10% always wrong, 20% coin flips.
"""

import sys
from itertools import chain

import numpy as np

from eco_eval.experiments.race import Entrant, Race
from eco_eval.results.table import Column

CASES, REPLICATES = 200, 3
SCENARIOS = {
    "One leads five equals by 5 points": {"behind": [0, 5, 5, 5, 5, 5]},
    "One leads; the others are 5 to 25 points behind": {"behind": [0, 5, 10, 15, 20, 25]},
    "The same, and the leader costs most": {"behind": [0, 5, 10, 15, 20, 25], "costs": [6, 5, 4, 3, 2, 1]},
    "One leads five equals by 5 points, and costs most": {"behind": [0, 5, 5, 5, 5, 5], "costs": [6, 5, 4, 3, 2, 1]},
    "All are equal; the cheapest is right": {"behind": [0] * 6, "costs": [1, 2, 3, 4, 5, 6]},
}


def one_sweep(rng, behind, costs=(1,) * 6):
    """The calls made, and whether the first variant was recommended."""
    chances = np.tile(np.repeat([1.0, 0.0, 0.5], [140, 20, 40]), (len(behind), 1))
    for own, points in zip(chances, behind, strict=True):
        own[rng.choice(140, points * CASES // 100, replace=False)] = 0
    scores = rng.random((len(behind), CASES, REPLICATES)) < chances[..., None]
    tried, entrants = np.zeros(scores.shape, bool), {}
    race = Race(entrants.__getitem__, len(behind), rng.permutation(CASES).tolist(), REPLICATES)
    entrants |= {number: Entrant(Column.empty((CASES, 1)), None) for number in range(len(behind))}
    for number, rows, replicates in chain.from_iterable(race.rounds()):
        tried[number, rows, :replicates] = True
        values = np.where(tried[number], scores[number], np.nan)
        entrants[number] = Entrant.of(values, tried[number], np.ones(CASES), costs[number])
    return tried.sum(), race.recommended() == 0


def rates(trials, **scenario):
    rng = np.random.default_rng(0)
    calls, found = np.mean([one_sweep(rng, **scenario) for _ in range(trials)], axis=0)
    return 6 * CASES * REPLICATES / calls, found


if __name__ == "__main__":
    print("| Variants | Fewer calls than the full grid | The right one is recommended |\n|---|---|---|")
    for name, scenario in SCENARIOS.items():
        fewer, found = rates(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, **scenario)
        print(f"| {name} | {fewer:.2f}x | {found:.1%} |", flush=True)
