"""Did the agent call the expected tools?"""

from collections import Counter
from typing import Any, Literal

from pydantic import Field, field_validator

from eco_eval.files.lookup import MISSING, lookup
from eco_eval.scorers.base import Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, shown

NAME_PATHS = ("name", "tool", "tool_name", "toolName", "function.name", "toolUse.name")


class Trajectory(FieldScorer):
    """Compares tool names, as AgentCore's three matchers do. Expecting `[]` means that no tool may be called."""

    field: str | None = Field("trajectory", min_length=1)
    """The output's list of calls: names, or objects that have one."""
    match: Literal["exact", "in_order", "any_order"] = "in_order"
    """`exact` is equal lists. The others allow further calls: `in_order` keeps the order, `any_order` does not."""

    @field_validator("match", mode="before")
    @classmethod
    def _one_spelling(cls, match: object) -> object:
        return match.lower().replace("-", "_").replace(" ", "_") if isinstance(match, str) else match

    def compare(self, actual: Any, wanted: Any) -> Score:
        called, needed = _names(actual), _names(wanted) or []
        if called is None:
            return Score(0.0, reason=f"{shown(actual)} is not a list of tool calls")
        if self.match == "exact" or not needed:
            matched = called == needed
        elif self.match == "in_order":
            remaining = iter(called)
            matched = all(name in remaining for name in needed)
        else:
            matched = Counter(needed) <= Counter(called)
        return (
            RIGHT if matched else Score(0.0, reason=f"called {shown(called)}; expected {shown(needed)} ({self.match})")
        )

    def unusable(self, wanted: Any) -> str | None:
        return 'a list of tool names, like ["search", "refund"]' if wanted is None or _names(wanted) is None else None


def _names(calls: Any) -> list[str] | None:
    """None if it is not a list of calls."""
    if not isinstance(calls, list):
        return [] if calls is None else None
    names = [_name(call) for call in calls]
    return [name.strip() for name in names] if all(isinstance(name, str) for name in names) else None


def _name(call: Any) -> Any:
    found = (lookup(call, path) for path in NAME_PATHS)
    return call if isinstance(call, str) else next((name for name in found if name is not MISSING), None)
