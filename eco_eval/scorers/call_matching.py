"""Pairs expected tool calls with the calls that were made, and says where they first part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from eco_eval.files.json_difference import differences, holds
from eco_eval.scorers.field_scorer import shown
from eco_eval.scorers.json_match import difference_text
from eco_eval.transcript import ToolCall

Match = Literal["exact", "in_order", "any_order", "unordered"]
Arguments = Literal["subset", "exact", "ignore"]


@dataclass
class CallMatching:
    """`made` are the calls that count. `failed` did nothing, and only help to explain a miss."""

    wanted: Sequence[ToolCall]
    made: Sequence[ToolCall]
    failed: Sequence[ToolCall]
    match: Match
    arguments: Arguments

    def __post_init__(self) -> None:
        if self.match == "exact":
            pairs = enumerate(zip(self.wanted, self.made, strict=False))
            self.partners = {index: index for index, (wanted, made) in pairs if self.fits(wanted, made)}
        else:
            self.partners = self._in_order() if self.match == "in_order" else self._assigned()

    @property
    def spare(self) -> list[ToolCall]:
        """The calls that stand for no expected one."""
        taken = set(self.partners.values())
        return [call for index, call in enumerate(self.made) if index not in taken]

    @property
    def allows_further_calls(self) -> bool:
        return bool(self.wanted) and self.match in ("in_order", "any_order")

    def first_difference(self) -> str | None:
        """None if the calls match."""
        for index, wanted in enumerate(self.wanted):
            if index not in self.partners:
                return f"expected call {index + 1}, {wanted.name}: {self._why_unmatched(index)}"
        if len(self.made) > len(self.wanted) and not self.allows_further_calls:
            return f"called {call_text(self.spare[0])}, which was not expected"
        return None

    def fits(self, wanted: ToolCall, made: ToolCall) -> bool:
        if wanted.name != made.name or made.fault:
            return False
        return not self._compares(wanted) or holds(made.arguments or {}, wanted.arguments, self.arguments == "exact")

    def _compares(self, wanted: ToolCall) -> bool:
        return wanted.arguments is not None and self.arguments != "ignore"

    def _argument_faults(self, wanted: ToolCall, made: ToolCall) -> list[str]:
        if self.fits(wanted, made):
            return []
        if made.fault:
            return [made.fault]
        if made.arguments is None:
            return ["the output gives no arguments. Return them or `messages`, or set `arguments: ignore`"]
        return list(map(difference_text, differences(made.arguments, wanted.arguments, self.arguments == "exact")))

    def _in_order(self) -> dict[int, int]:
        """Taking the earliest call that fits can never spoil a later pair."""
        partners, start = {}, 0
        for index, wanted in enumerate(self.wanted):
            later = range(start, len(self.made))
            if (found := next((place for place in later if self.fits(wanted, self.made[place])), None)) is not None:
                partners[index], start = found, found + 1
        return partners

    def _assigned(self) -> dict[int, int]:
        """As many pairs as there can be: a loose expectation gives up a call that a stricter one needs."""
        holders: dict[int, int] = {}

        def seat(index: int, tried: set[int]) -> bool:
            for place in sorted(range(len(self.made)), key=holders.__contains__):
                if place not in tried and self.fits(self.wanted[index], self.made[place]):
                    tried.add(place)
                    if place not in holders or seat(holders[place], tried):
                        holders[place] = index
                        return True
            return False

        for index in range(len(self.wanted)):
            seat(index, set())
        return {index: place for place, index in holders.items()}

    def _why_unmatched(self, index: int) -> str:
        wanted = self.wanted[index]
        rivals = [call for call in self.spare if call.name == wanted.name]
        if self.match == "exact" and index < len(self.made):
            if self.made[index].name != wanted.name:
                return f"{call_text(self.made[index])} was called in its place"
            rivals = [self.made[index]]
        if rivals:
            nearest = min((self._argument_faults(wanted, call) for call in rivals), key=len)
            return nearest[0] if nearest else f"it was called before {self.wanted[index - 1].name}"
        if failure := next((call for call in reversed(self.failed) if call.name == wanted.name), None):
            return f"the call failed: {failure.fault or shown(failure.result)}"
        if any(call.name == wanted.name for call in self.made):
            return "it was not called often enough"
        return f"it was not called; the calls were {shown([call.name for call in self.made])}"


def call_text(call: ToolCall) -> str:
    """A call, short enough for a reason."""
    if call.fault:
        return f"{call.name} ({call.fault})"
    return f"{call.name}({shown(call.arguments)})" if call.arguments else call.name
