"""How high did the right documents rank? These take the options of `retrieval_hit`."""

import math
from collections.abc import Iterable

from eco_eval.scorers.retrieval_hit import RetrievalHit


class ReciprocalRank(RetrievalHit):
    """1 when the first context is an expected one, 1/2 when the second is, and so on. Its mean is the MRR."""

    @property
    def graded(self) -> bool:
        return True

    def worth(self, found: dict[int, float], missed: list[float]) -> float:
        return 1 / min(found)


class Ndcg(ReciprocalRank):
    """Normalised discounted cumulative gain: 1 when the expected documents fill the first places."""

    def worth(self, found: dict[int, float], missed: list[float]) -> float:
        best = sorted([*found.values(), *missed], reverse=True)[: self.k]
        return _gain(sorted(found.items())) / _gain(enumerate(best, 1))


def _gain(grades: Iterable[tuple[int, float]]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in grades)
