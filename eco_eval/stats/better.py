"""The one record of a difference between two systems, and the one rule for whether it is real."""

from collections.abc import Mapping
from math import inf, sqrt
from statistics import NormalDist
from typing import TypeVar

import msgspec

from eco_eval.stats import ALPHA

CONTRARY_ALLOWANCE = 1.4
"""Rerun noise alone seldom moves cases against a lead by more than this many times its standard deviation."""
NOISE_SHARE = 0.55
"""Noise is estimated from few replicates, so it is tested at this share of the level that it should keep."""
K = TypeVar("K")


class Difference(msgspec.Struct):
    """One metric, challenger minus baseline, on the cases that both scored."""

    cases: int
    baseline: float
    challenger: float
    difference: float
    band: float
    interval: tuple[float, float] | None
    p_value: float
    """Two-sided."""
    p_better: float
    p_worse: float
    worst_case: float
    """With 95% confidence, the challenger is no more than this much worse."""
    detectable: float
    improved: bool
    regressed: bool = False
    """Only a gated metric regresses, after the correction across them."""
    lower_is_better: bool = False
    noise: float | None = None
    """The standard deviation of the difference from rerunning alone. None when neither side has replicates."""
    gains: float = 0.0
    losses: float = 0.0
    """How much the cases that got better, and those that got worse, moved, on the scale of `noise`."""
    tolerance: float = 0.0
    """A difference no larger than this is neither a regression nor a win."""
    tolerated: bool = False
    """It would have regressed, but for the tolerance."""

    @property
    def gain(self) -> float:
        """The difference, with better as positive."""
        return -self.difference if self.lower_is_better else self.difference

    def worst_case_at(self, level: float) -> float:
        """`worst_case` with more confidence. Its allowance for kinds of case that were not drawn stays as it is."""
        error = (self.interval[1] - self.interval[0]) / 2 / deviations(0.025) if self.interval else 0.0
        further = (deviations(level) ** 2 - deviations(ALPHA) ** 2) * error**2
        return sqrt((self.worst_case + self.gain) ** 2 + further) - self.gain

    def is_gain(self, level: float) -> bool:
        band = max(self.band, self.tolerance)
        return is_really_ahead(self.gain, band, self.p_better, level, noise=self.noise, contrary=self.losses)

    def is_loss(self, level: float, max_band: float, usual_level: float = ALPHA) -> bool:
        """Whether the challenger is really worse. Noise excuses a drop of at most `max_band`, however wide the band."""
        band, noise = max(min(self.band, max_band), self.tolerance), self.noise
        return is_really_ahead(
            -self.gain, band, self.p_worse, level, noise=noise, contrary=self.gains, usual_level=usual_level
        )


def is_really_ahead(
    lead: float,
    band: float,
    p_value: float,
    level: float = ALPHA,
    *,
    noise: float | None = None,
    contrary: float = inf,
    usual_level: float = ALPHA,
) -> bool:
    """A lead is real when it is beyond the noise band, and the paired test (one-sided) is significant at `level`.

    Where many leads are tested, `level` is small, and the paired test alone would miss most real ones. So it is also
    enough to pass that test at the usual level, if the cases moved one way only (what moved the other way, `contrary`,
    is no more than rerun `noise`), and rerunning would make such a lead less often than `level`.
    """
    if lead <= band:
        return False
    if p_value <= level:
        return True
    one_way = noise is not None and contrary <= CONTRARY_ALLOWANCE * noise
    return one_way and p_value <= usual_level and lead > deviations(level * NOISE_SHARE) * (noise or 0)


def deviations(level: float) -> float:
    """How many standard deviations noise exceeds with this chance."""
    return NormalDist().inv_cdf(1 - level)


def holm(p_values: Mapping[K, float]) -> dict[K, float]:
    """Adjusted p-values: acting on those under α is wrong at most α of the time, over all the tests together."""
    adjusted, highest = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[key])
        adjusted[key] = min(1.0, highest)
    return adjusted
