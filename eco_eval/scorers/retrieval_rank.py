"""How high did the right documents rank? These take the options of `retrieval_hit`."""

import math

from eco_eval.scorers.retrieval_hit import RetrievalHit


class ReciprocalRank(RetrievalHit):
    """1 when the first context is an expected one, 1/2 when the second is, and so on. Its mean is the MRR."""

    @property
    def graded(self) -> bool:
        return True

    def worth(self, ranks: list[int], expected: int) -> float:
        return 1 / ranks[0]


class Ndcg(ReciprocalRank):
    """Normalised discounted cumulative gain: 1 when the expected documents fill the first places."""

    def worth(self, ranks: list[int], expected: int) -> float:
        best = range(1, min(expected, self.k or expected) + 1)
        return sum(1 / math.log2(rank + 1) for rank in ranks) / sum(1 / math.log2(rank + 1) for rank in best)
