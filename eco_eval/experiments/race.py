"""Compares variants of a system, and picks the cheapest that none beats.

A sweep drops the variants that are really worse as it goes. Prompt search also halves the field at each look. Routing
runs every variant in full, and only asks who won.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

import numpy as np

from eco_eval.gate.auto import looks
from eco_eval.results.classes import macro_f1_by_case
from eco_eval.results.pairing import difference_of
from eco_eval.results.table import Column, Mask
from eco_eval.stats.better import Difference
from eco_eval.stats.noise import Array, Clusters

EARLY_LEVEL = 0.01
"""The chance, shared by the variants, of dropping one by bad luck at one early look."""
LEVEL = 0.05
"""The same chance, once every case has been seen."""
ONE_WAY = 4
"""Where the cases all moved one way, and by more than rerunning explains, a paired test this much weaker is enough."""
CLOSE = 0.2
"""A runner-up is worth more replicates while chance would give the leader's lead more often than this."""
SAME_COST = 1.05
"""Costs within this ratio count as equal, since token counts vary from call to call."""
DISPUTED_SHARE = 0.3
Step = tuple[int, Sequence[int], int]
"""A variant, the rows of the cases to try it on, and how many replicates those should then have."""


@dataclass
class Entrant:
    """What is known of one variant so far."""

    scores: Column
    """Higher is better."""
    cost: float | None
    is_broken: bool = False
    """Whether it is out of the race for another reason than its score: it failed, or could not ship."""
    classes: Column | None = None
    """Where macro F1 decides: the scores that it comes from."""

    @classmethod
    def of(cls, values: Array, tried: Mask, weights: Array, cost: float | None, is_broken: bool = False) -> "Entrant":
        """Where a replicate was not worth running, the case's first score stands in for it."""
        values = np.where(tried, values, values[:, :1])[:, : tried.any(axis=0).sum()]
        return cls(Column(values, np.zeros(values.shape, bool), weights), cost, is_broken)

    @cached_property
    def mean(self) -> float:
        return self.scores.mean().value if self.scores.is_scored else 0.0


@dataclass
class Race:
    """Every variant that is not dropped sees every case once. The contenders then repeat the cases in dispute."""

    entrant: Callable[[int], Entrant]
    """Gives a variant's results, after the steps so far."""
    variants: int
    order: Sequence[int]
    """The rows of the cases, shuffled."""
    replicates: int
    clusters: Clusters | None = None
    tolerance: float = 0.0
    beaten_by: dict[int, int] = field(default_factory=dict)

    def rounds(self) -> Iterator[list[Step]]:
        """The steps of a round are run at once. The next round is chosen from their results."""
        for cases in looks(len(self.order)):
            yield [(number, self.order[:cases], 1) for number in self.standing()]
            self._drop(self.standing(), LEVEL if cases == len(self.order) else EARLY_LEVEL)
        # To have lost to a variant that is out of the race says nothing.
        while revived := [number for number, by in self.beaten_by.items() if self.entrant(by).is_broken]:
            self.beaten_by = {number: by for number, by in self.beaten_by.items() if number not in revived}
            yield [(number, self.order, 1) for number in revived]
            self.decide()
        if self.replicates == 1 or len(self.standing()) < 2:
            return
        disputed, settled = self._disputed(), set[int]()
        while len(disputed) and (rival := self._rival(settled)) is not None:
            for replicates in range(2, self.replicates + 1):
                leader = self.leader()
                yield [(number, disputed, replicates) for number in (leader, rival)]
                self._drop([leader, rival], LEVEL)
                found = self.difference(rival, leader)
                if {leader, rival} & self.beaten_by.keys() or not (found and found.noise):
                    break
            settled |= {leader, rival}

    def halving(self, sizes: Sequence[int]) -> Iterator[list[Step]]:
        """For many variants of which few are any good: only the better half goes on, and none that trails variant 0.

        On a few cases a variant gets the benefit of the doubt. On half of them it must be ahead.
        """
        for cases in sizes:
            yield [(number, self.order[:cases], 1) for number in self.standing()]
            field, hopeful = self.standing()[1:], []
            for number in sorted(field, key=lambda number: -self.entrant(number).mean):
                if found := self.difference(0, number):
                    doubt = found.worst_case + found.gain if 2 * cases < len(self.order) else 0
                    hopeful += [number] if found.gain + doubt > 0 else []
            kept = hopeful[: ceil(len(field) / 2)]
            self.beaten_by |= {number: kept[0] if kept else 0 for number in field if number not in kept}
            if not kept:
                return

    def decide(self) -> None:
        """Drop those that the best one beats on all the cases."""
        self._drop(self.standing(), LEVEL)

    @property
    def rivals(self) -> int:
        return max(self.variants - 1, 1)

    def standing(self) -> list[int]:
        return [n for n in range(self.variants) if n not in self.beaten_by and not self.entrant(n).is_broken]

    def leader(self) -> int:
        return max(self.standing(), key=lambda number: self.entrant(number).mean)

    def recommended(self) -> int | None:
        """The cheapest that none beats; of equally cheap ones, the best. An unknown cost is not a cost of nothing."""
        costs = {number: self.entrant(number).cost for number in self.standing()}
        if known := None not in costs.values() and {number: cost or 0 for number, cost in costs.items()}:
            costs = {number: cost for number, cost in known.items() if cost <= min(known.values()) * SAME_COST}
        return max(costs, key=lambda number: self.entrant(number).mean, default=None)

    def difference(self, before: int, after: int) -> Difference | None:
        old, new = self.entrant(before), self.entrant(after)
        sides = (old.classes and new.classes and macro_f1_by_case(old.classes, new.classes)) or (old.scores, new.scores)
        return difference_of(*sides, False, self.clusters, self.tolerance)

    def beats(self, one: int, other: int, level: float = LEVEL) -> bool:
        found = self.difference(one, other)
        return found is not None and found.is_loss(level / self.rivals, 1, ONE_WAY * level)

    def _drop(self, among: Sequence[int], level: float) -> None:
        best = max(among, key=lambda number: self.entrant(number).mean, default=0)
        for number in among:
            if self.beats(best, number, level):
                self.beaten_by[number] = best

    def _disputed(self) -> list[int]:
        """The cases on which the variants differ most. The others say little about which is better."""
        first: Array = np.hstack([self.entrant(number).scores.values[:, :1] for number in self.standing()])
        spread = np.nan_to_num(np.fmax.reduce(first, axis=1) - np.fmin.reduce(first, axis=1))
        widest = sorted(self.order, key=lambda row: -spread[row])[: max(int(DISPUTED_SHARE * len(self.order)), 20)]
        return [row for row in widest if spread[row] > 0]

    def _rival(self, settled: set[int]) -> int | None:
        """The variant that would be recommended in the leader's place, or else a runner-up that is very close."""
        leader, choice = self.leader(), self.recommended()
        if choice != leader:
            return None if choice in settled else choice
        others = [number for number in self.standing() if number != leader]
        runner_up = max(others, key=lambda number: self.entrant(number).mean, default=None)
        found = None if runner_up is None or settled else self.difference(runner_up, leader)
        return runner_up if found and found.p_better > CLOSE else None
