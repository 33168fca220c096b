"""How many of the expected items are in the output's list?"""

from typing import Any, ClassVar

from eco_eval.golden.case import Case
from eco_eval.scorers.base import Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, shown
from eco_eval.scorers.fields import ID_KEYS, as_label, as_list, first_of


class SetRecall(FieldScorer):
    """The share of expected items found. Order, repeats and extra items do not count."""

    revision: ClassVar[int] = 2

    def applies(self, case: Case) -> bool:
        return super().applies(case) and self.wanted(case) != []

    def compare(self, actual: Any, wanted: Any) -> Score:
        items = as_list(actual)
        ids = [name for item in items if isinstance(item, dict) and (name := first_of(item, ID_KEYS))]
        found = set(map(as_label, items + ids))
        needed = {as_label(item): item for item in as_list(wanted)}
        if not (missed := [item for label, item in needed.items() if label not in found]):
            return RIGHT
        return Score(1 - len(missed) / len(needed), reason=f"missed {shown(missed)}; got {shown(actual)}")

    def unusable(self, wanted: Any) -> str | None:
        blank = any(item in (None, "") for item in as_list(wanted))
        return "a list of items, none of them blank" if blank or isinstance(wanted, dict) else None
