"""The one rule for whether a difference between two systems is real."""

from eco_eval.stats import ALPHA


def is_really_ahead(lead: float, band: float, p_value: float, level: float = ALPHA) -> bool:
    """A lead is real when rerunning could not have made it, and a choice of other cases would hardly have hidden it.

    `p_value` is the paired test's, one-sided. Where several leads are tested together, lower the `level`.
    """
    return lead > band and p_value <= level
