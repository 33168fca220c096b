"""Did the agent call the expected tools, with the expected arguments, and none that is forbidden?"""

import difflib
import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from eco_eval.errors import BadInput
from eco_eval.files.json_value import differences, holds
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case
from eco_eval.messages import Message, about, like
from eco_eval.scorers.base import Sample, Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, lacking, misspelling, shown
from eco_eval.scorers.json_output import difference_text
from eco_eval.transcript import ToolCall, UnreadableMessages, read_call, read_calls, read_messages
from eco_eval.transcript.output import reports_calls, why_unreadable
from eco_eval.transcript.parts import calls_within, snake_case
from eco_eval.transcript.shapes import ARGUMENT_KEYS, ID_KEYS, NAME_KEYS, RESULT_KEYS

Match = Literal["exact", "in_order_once", "in_order", "any_order", "unordered"]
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
            self.partners = self._assigned() if self.match in ("any_order", "unordered") else self._in_order()

    @property
    def spare(self) -> list[ToolCall]:
        """The calls that stand for no expected one."""
        taken = set(self.partners.values())
        return [call for index, call in enumerate(self.made) if index not in taken]

    def allows(self, further: ToolCall) -> bool:
        """Whether a call that stands for no expected one may be made."""
        if self.match == "in_order_once" and self._repeats(further):
            return False
        return bool(self.wanted) and self.match not in ("exact", "unordered")

    def first_difference(self) -> str | None:
        """None if the calls match."""
        for index, wanted in enumerate(self.wanted):
            if index not in self.partners:
                return f"expected call {index + 1}, {wanted.name}: {self._why_unmatched(index)}"
        if not (extra := next((call for call in self.spare if not self.allows(call)), None)):
            return None
        fix = ". If that is harmless, set `match: in_order`" if self.wanted and self.match == "in_order_once" else ""
        return f"called {call_text(extra)}, which was not expected{fix}"

    def fits(self, wanted: ToolCall, made: ToolCall) -> bool:
        if wanted.name != made.name or made.fault:
            return False
        return not self._compares(wanted) or holds(made.arguments or {}, wanted.arguments, self.arguments == "exact")

    def _repeats(self, call: ToolCall) -> bool:
        """Whether the case gives this tool's arguments. A call with unreadable arguments did nothing."""
        return not call.fault and any(each.name == call.name and self._compares(each) for each in self.wanted)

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


MOST_EXPECTED_CALLS = 500
CALL_KEYS = {
    *NAME_KEYS,
    *ID_KEYS,
    *ARGUMENT_KEYS,
    *RESULT_KEYS,
    "function",
    "tool_use",
    "type",
    "description",
    "reasoning",
}
EXAMPLE = '["search", {"name": "refund", "arguments": {"order": "A1"}}]'


class Trajectory(FieldScorer):
    """Compares the calls that were made with the expected ones. Expecting `[]` means that no tool may be called."""

    revision: ClassVar[int] = 4

    field: str | None = Field("trajectory", min_length=1)
    """The output's list of calls. By default they come from its `messages` or its `trajectory`."""
    match: Literal[Match, "ignore"] = "in_order_once"
    """`exact` and `unordered` allow no further calls, while `in_order` and `any_order` do.

    `in_order_once` allows none of a tool whose arguments the case gives. `ignore` checks only `forbidden`.
    """
    arguments: Arguments = "subset"
    """How the arguments that a case gives are compared. `subset` lets the call have further ones."""
    tools: list[str] = []
    """Only calls of these tools count, on both sides. A name may hold `*`. By default all do."""
    forbidden: list[str] = []
    """A call of one of these tools scores 0, even if it failed. A name may hold `*`."""
    failed_when: re.Pattern[str] | None = None
    """A call whose result matches this regular expression failed, and is left out."""

    @field_validator("match", mode="before")
    @classmethod
    def _one_spelling(cls, match: object) -> object:
        return match.lower().replace("-", "_").replace(" ", "_") if isinstance(match, str) else match

    @field_validator("tools", "forbidden", mode="before")
    @classmethod
    def _text_is_a_list(cls, names: object) -> object:
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if self.match == "ignore" and not self.forbidden:
            raise ValueError("with `match: ignore` nothing is checked. Add `forbidden`, or choose another match")
        return self

    def wanted(self, case: Case) -> Any:
        return MISSING if self.match == "ignore" else super().wanted(case)

    @property
    def sees_whole_conversation(self) -> bool:
        return True

    def applies(self, case: Case) -> bool:
        return bool(self.forbidden) or super().applies(case)

    def score(self, sample: Sample) -> Score:
        try:
            calls = self.calls_in(sample)
            beside = _calls_beside(sample.output) if self.forbidden else []
        except (UnreadableMessages, RecursionError) as error:
            return Score(0.0, reason=f"the tool calls cannot be read: {error}")
        # A list that the system keeps may leave out what its messages show.
        if "messages" in sample.output and self._needs_messages(sample) and (why := why_unreadable(sample.output)):
            return Score(0.0, reason=why)
        if calls is None:
            return lacking(sample.output, "messages or trajectory" if self._is_default_field else self.output_path)
        if self.forbidden:
            told = sample.transcript.calls if sample.transcript else []
            if offence := next(filter(self.forbids, (*calls, *told, *beside)), None):
                return Score(0.0, reason=f"called {call_text(offence)}, which is forbidden")
        if (wanted := self.wanted(sample.case)) is MISSING:
            return RIGHT
        difference = self.matching(read_calls(wanted), calls).first_difference()
        return Score(0.0, reason=difference) if difference else RIGHT

    def calls_in(self, sample: Sample) -> list[ToolCall] | None:
        """The calls that an output reports, or None if it does not say."""
        listed = lookup(sample.output, self.output_path)
        if self.output_path == "messages" or (listed is MISSING and self._is_default_field):
            return read_messages(sample.output["messages"]).calls if reports_calls(sample.output) else None
        if listed is MISSING:
            return None
        calls = read_calls(listed)
        if self._is_default_field and all(call.arguments is None for call in calls) and sample.transcript:
            # The messages tell of the same calls in full, unless the system keeps a list of its own.
            told = sample.transcript.calls
            return told if [call.name for call in told] == [call.name for call in calls] else calls
        return calls

    def _needs_messages(self, sample: Sample) -> bool:
        return (
            bool(self.forbidden or (self._is_default_field and "trajectory" in sample.output)) and not sample.transcript
        )

    def matching(self, wanted: Sequence[ToolCall], calls: Sequence[ToolCall]) -> CallMatching:
        assert self.match != "ignore"
        counted = [call for call in calls if self.counts(call)]
        return CallMatching(
            wanted=[call for call in wanted if self.counts(call)],
            made=[call for call in counted if not self.has_failed(call)],
            failed=[call for call in counted if self.has_failed(call)],
            match=self.match,
            arguments=self.arguments,
        )

    def counts(self, call: ToolCall) -> bool:
        return not self.tools or bool(self._counted.match(call.name))

    def forbids(self, call: ToolCall) -> bool:
        """A trajectory of texts may write a call out, as in `refund(order=7)`."""
        return bool(self.forbidden and any(map(self._forbidden.match, (call.name, call.name.partition("(")[0]))))

    def has_failed(self, call: ToolCall) -> bool:
        return call.failed or bool(self.failed_when and call.result and self.failed_when.search(call.result))

    @cached_property
    def expected_path(self) -> str:
        return "trajectory" if self.field == "messages" and not self.expected else super().expected_path

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        super().prepare(folder, cases)
        if self.tools:
            self._check_spelling({call.name for case in cases for call in self._readable_calls(case)})

    def case_faults(self, case: Case) -> Iterator[str | Message]:
        path, wanted = self.expected_path, self.wanted(case)
        if wanted is MISSING:
            if not self.forbidden or (self.match != "ignore" and misspelling(case.expected, path)):
                yield from super().case_faults(case)
        elif not isinstance(wanted, list):
            yield like(f"expected.{path} is {shown(wanted)}, but {self.id} needs a list of tool names.", EXAMPLE)
        elif len(wanted) > MOST_EXPECTED_CALLS:
            yield f"expected.{path} has more than the limit of {MOST_EXPECTED_CALLS} calls. Split the case."
        else:
            for number, call in enumerate(wanted, 1):
                if fault := self._call_fault(call):
                    yield about(f"call {number} of expected.{path}", fault)

    def _call_fault(self, written: Any) -> str | Message | None:
        try:
            call = read_call(written)
        except UnreadableMessages as error:
            return like(f"{error}. It should be a list of tool names or calls.", EXAMPLE)
        if not call.name:
            return "it has no name."
        # A misspelt `arguments` would otherwise let any arguments pass.
        for part in (written, written.get("function")) if isinstance(written, dict) else ():
            if isinstance(part, dict) and (unknown := sorted(key for key in part if snake_case(key) not in CALL_KEYS)):
                return like(f"unknown key {unknown[0]!r}. A call has a name and arguments.", EXAMPLE)
        if call.fault:
            return like(f"{call.fault}.", EXAMPLE)
        return f"{call.name} is also forbidden, so the case could never pass." if self.forbids(call) else None

    def _readable_calls(self, case: Case) -> list[ToolCall]:
        try:
            return read_calls(self.wanted(case))
        except UnreadableMessages:
            return []

    def _check_spelling(self, expected: set[str]) -> None:
        """A slip in `tools` would leave that tool out on both sides, and every case would pass."""
        left_out = sorted(name for name in expected if not self._counted.match(name))
        for pattern in self.tools:
            stem = pattern.rstrip("*")
            stems = {(name if stem == pattern else name[: len(stem)]).lower(): name for name in left_out}
            close = difflib.get_close_matches(stem.lower(), stems, n=1, cutoff=0.9)
            if close and not any(map(_any_of([pattern]).match, expected)):
                raise BadInput(f"`tools` has {pattern}, which no case expects. Did you mean {stems[close[0]]}?")

    @property
    def _is_default_field(self) -> bool:
        return self.output_path == "trajectory"

    @cached_property
    def _counted(self) -> re.Pattern[str]:
        return _any_of(self.tools)

    @cached_property
    def _forbidden(self) -> re.Pattern[str]:
        return _any_of(self.forbidden, re.IGNORECASE)


def _calls_beside(output: dict[str, Any]) -> list[ToolCall]:
    """The calls in an output's other fields, such as `tool_calls`."""
    others = {name: value for name, value in output.items() if name not in ("messages", "trajectory")}
    return [ToolCall(name) for name, _ in calls_within(others, only_marked=True)]


def _any_of(patterns: Sequence[str], flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(pattern.strip()) for pattern in patterns), flags)
