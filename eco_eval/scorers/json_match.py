"""Does a structured output, such as the state that an agent leaves, hold the expected values?"""

from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from eco_eval.files.json_difference import Mismatch, differences
from eco_eval.files.json_value import parse_json_reply
from eco_eval.files.lookup import MISSING
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, shown

DIFFERENCES_SHOWN = 5


class JsonMatch(FieldScorer):
    """Scores 1 when the field has every expected value, at any depth. The reason lists what differs."""

    match: Literal["subset", "exact"] = "subset"
    """`subset` lets objects have further keys, and `exact` does not."""

    def wanted(self, case: Case) -> Any:
        """The whole output is compared with the whole of `expected`, unless the case's answer is itself an object."""
        wanted = super().wanted(case)
        if self.field == "*" and not self.expected and not isinstance(decoded(wanted), dict):
            return case.expected or MISSING
        return wanted

    def compare(self, actual: Any, wanted: Any) -> Score:
        if is_structure(parsed := decoded(wanted)):
            wanted = parsed
        if is_structure(wanted):
            actual = decoded(actual)
        path = "output" if self.output_path == "*" else self.output_path
        every = differences(actual, wanted, self.match == "exact", path)
        found = [difference_text(difference) for difference in islice(every, DIFFERENCES_SHOWN + 1)]
        if len(found) > DIFFERENCES_SHOWN:
            found[-1] = "and more"
        return Score(0.0, reason="; ".join(found)) if found else RIGHT

    def unusable(self, wanted: Any) -> str | None:
        if wanted == {} and self.match == "subset":
            return "at least one key, since every object holds an empty one. To expect nothing, use `match: exact`"
        return None


def difference_text(difference: Mismatch) -> str:
    path, actual, wanted = difference
    if wanted is MISSING:
        return f"{path} is {shown(actual)}, and was not expected"
    return f"{path} is {'missing' if actual is MISSING else shown(actual)}, expected {shown(wanted)}"


def is_structure(value: Any) -> bool:
    return isinstance(value, dict | list)


def decoded(value: Any) -> Any:
    """A model gives its JSON as text, and so may a golden set."""
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json_reply(value)
    return value
