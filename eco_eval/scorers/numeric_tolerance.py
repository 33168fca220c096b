"""Is the number close enough?"""

import math
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic import Field

from eco_eval.scorers.base import Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, shown


def _number(value: Any) -> Decimal | None:
    """Decimal, so that 1.1 is within 0.1 of 1.0, as it is on paper."""
    if type(value) not in (int, float, str):
        return None
    try:
        number = Decimal(str(value))
        return number if math.isfinite(number) else None
    except (ArithmeticError, ValueError):
        return None


class NumericTolerance(FieldScorer):
    """Right when within either tolerance, ends included. A number may be written as text."""

    tolerance: float = Field(1e-9, ge=0)
    """The largest absolute difference."""
    relative_tolerance: float = Field(0, ge=0)
    """The largest difference as a share of the expected value: 0.05 is 5%."""

    @cached_property
    def limits(self) -> tuple[Decimal, Decimal]:
        return Decimal(str(self.tolerance)), Decimal(str(self.relative_tolerance))

    def compare(self, actual: Any, wanted: Any) -> Score:
        number, target = _number(actual), _number(wanted)
        if number is None or target is None:
            return Score(0.0, reason=f"expected the number {shown(wanted)}, got {shown(actual)}")
        absolute, relative = self.limits
        gap, allowed = abs(number - target), max(absolute, relative * abs(target))
        if gap <= allowed:
            return RIGHT
        return Score(0.0, reason=f"expected {target:.15g} ± {float(allowed):g}, got {number:.15g}")

    def unusable(self, wanted: Any) -> str | None:
        return "a plain number such as 1234.5" if _number(wanted) is None else None
