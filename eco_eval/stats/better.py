"""The one rule for whether a difference between two systems is real."""

from math import inf
from statistics import NormalDist

from eco_eval.stats import ALPHA

CONTRARY_ALLOWANCE = 1.4
"""Rerun noise alone seldom moves cases against a lead by more than this many times its standard deviation."""
NOISE_SHARE = 0.55
"""Noise is estimated from few replicates, so it is tested at this share of the level that it should keep."""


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
