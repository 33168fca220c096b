"""Is the number close enough?"""

import math
import re
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from eco_eval.files.plain_text import bare, without_thousands
from eco_eval.files.values import as_number
from eco_eval.scorers.base import Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, shown

_CURRENCY = r"[$€£¥₹]|us\$|usd|eur|gbp|dollars?|euros?"
_WRITTEN = re.compile(rf"([-+]?)({_CURRENCY})? ?([-+.\d](?:[-+\d.,' e]*\d)?) ?(%|percent|{_CURRENCY})?")
_SYMBOLS = {"percent": "%", "us$": "$", "usd": "$", "dollar": "$", "eur": "€", "euro": "€", "gbp": "£"}


class _Quantity(NamedTuple):
    number: Decimal
    """Decimal, so that 1.1 is within 0.1 of 1.0, as it is on paper."""
    symbol: str = ""


def quantity(value: Any) -> _Quantity | None:
    """A number, also as a model writes one: "1,250", "$18" or "**20%**". "<42" and "18 million" are none."""
    symbol = ""
    try:
        if isinstance(value, str) and (written := _WRITTEN.fullmatch(without_thousands(bare(value)))):
            symbol = (written[2] or written[4] or "").removesuffix("s")
            value = as_number(written[1] + written[3])
        if type(value) in (int, float) and math.isfinite(value):
            return _Quantity(Decimal(str(value)), _SYMBOLS.get(symbol, symbol))
    except (ArithmeticError, ValueError):
        pass
    return None


def _readings(given: _Quantity, wanted: _Quantity) -> list[Decimal]:
    """What the given quantity may be, on the scale of the wanted one. 20% is both 20 and 0.2, and $5 is never €5."""
    if given.symbol and wanted.symbol:
        return [given.number] if given.symbol == wanted.symbol else []
    if "%" in (given.symbol, wanted.symbol):
        is_share = abs((wanted if given.symbol else given).number) <= 1
        return [given.number, given.number.scaleb(-2 if given.symbol else 2)] if is_share else [given.number]
    return [given.number]


def is_close(given: _Quantity, target: _Quantity, allowed: Decimal | int) -> bool:
    return any(abs(number - target.number) <= allowed for number in _readings(given, target))


class NumericTolerance(FieldScorer):
    """Right when within either tolerance, ends included. A number may be written as text."""

    revision: ClassVar[int] = 2

    tolerance: float = Field(1e-9, ge=0)
    """The largest absolute difference."""
    relative_tolerance: float = Field(0, ge=0)
    """The largest difference as a share of the expected value: 0.05 is 5%."""

    def allowed(self, target: _Quantity) -> Decimal:
        return max(Decimal(str(self.tolerance)), Decimal(str(self.relative_tolerance)) * abs(target.number))

    def compare(self, actual: Any, wanted: Any) -> Score:
        given, target = quantity(actual), quantity(wanted)
        if given is None or target is None or not _readings(given, target):
            return Score(0.0, reason=f"expected the number {shown(wanted)}, got {shown(actual)}")
        if is_close(given, target, allowed := self.allowed(target)):
            return RIGHT
        return Score(0.0, reason=f"expected {target.number:.15g} ± {float(allowed):g}, got {given.number:.15g}")

    def unusable(self, wanted: Any) -> str | None:
        return "a plain number such as 1234.5" if quantity(wanted) is None else None
