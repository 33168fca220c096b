"""`contains` and `regex`, which look for several things in a text."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import MISSING, as_text
from eco_eval.files.plain_text import folded, holds_whole, plain_text, plain_typography, without_thousands
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample, Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, shown
from eco_eval.scorers.fields import as_list
from eco_eval.transcript.output import why_unreadable


class TextSearch(FieldScorer):
    """Looks for what the metric names, or else for what each case expects. A subclass writes `find`."""

    match: Literal["all", "any"] = "all"
    """How many of a list must be found."""
    absent: bool = False
    """If true, the output passes only when none of them is found."""

    @model_validator(mode="after")
    def _can_be_searched_for(self) -> Self:
        if self.fixed is not None and (lack := self.unusable(self.fixed)):
            raise ValueError(f"{shown(self.fixed)} should be {lack}")
        return self

    @property
    def fixed(self) -> str | list[str] | None:
        """What to look for in every case."""
        raise NotImplementedError

    def find(self, needles: list[str], text: str) -> list[str]:
        """The needles that are in the text."""
        raise NotImplementedError

    @property
    def sees_whole_conversation(self) -> bool:
        return self.absent and self.fixed is not None

    def score(self, sample: Sample) -> Score:
        conversation = sample.case.conversation
        # A leak counts in any turn. A simulated user decides which turn is last, so what must be said may be in any.
        in_any_turn = conversation and (self.absent or (conversation.goal and self.fixed is None))
        if in_any_turn and self.output_path == self.fields.answer_path:
            if sample.transcript:
                return self.compare(sample.transcript.replies, self.wanted(sample.case))
            if why := why_unreadable(sample.output):
                return Score(0.0, reason=why)
        return super().score(sample)

    def wanted(self, case: Case) -> Any:
        if self.fixed is None:
            return super().wanted(case)
        # A right abstention need not have the form of an answer, but may leak nothing either.
        return self.fixed if self.absent or not self.fields.should_abstain(case) else MISSING

    def compare(self, actual: Any, wanted: Any) -> Score:
        needles = [*map(as_text, as_list(wanted))]
        if actual is None:
            return Score(0.0, reason=f"{self.output_path} is null")
        found = self.find(needles, as_text(actual))
        if self.absent:
            return Score(0.0, reason=f"{shown(found[0])} is in {shown(actual)}") if found else RIGHT
        if found and (self.match == "any" or len(found) == len(needles)):
            return RIGHT
        missed = ", ".join(shown(needle) for needle in needles if needle not in found)
        return Score(0.0, reason=f"did not find {missed} in {shown(actual)}")

    def unusable(self, wanted: Any) -> str | None:
        return None if is_searchable(wanted) else "some text to look for"


def is_searchable(wanted: Any) -> bool:
    """Whether there is text to look for. Blank text is found everywhere, so it would always pass."""
    return wanted != [] and all(as_text(needle).strip() for needle in as_list(wanted))


class Contains(TextSearch):
    """A search for whole words and numbers, which ignores case, typography and line breaks."""

    revision: ClassVar[int] = 2

    value: str | list[str] | None = None
    """The text that every output must hold. By default, each case's expected value."""
    ignore_case: bool = True
    whole: bool | None = None
    """Whether only whole words and numbers match. They do by default, except with `absent`."""

    @property
    def fixed(self) -> str | list[str] | None:
        return self.value

    def find(self, needles: list[str], text: str) -> list[str]:
        text = self._plain(text)
        # What must not leak is also a leak as part of something longer, as the start of a key or a card number is.
        whole = not self.absent if self.whole is None else self.whole
        holds = holds_whole if whole else str.__contains__
        return [needle for needle in needles if holds(text, self._plain(needle))]

    def _plain(self, text: str) -> str:
        return without_thousands(folded(text) if self.ignore_case else plain_text(text))


SECONDS_TO_MATCH = 2


def matches(pattern: str, text: str, ignore_case: bool = False, whole: bool = False) -> bool:
    """Python's own `re` cannot be stopped while it backtracks, and would freeze the run."""
    import regex

    search = regex.fullmatch if whole else regex.search
    try:
        return bool(search(pattern, text, regex.IGNORECASE if ignore_case else 0, timeout=SECONDS_TO_MATCH))
    except TimeoutError:
        raise CallFailed(f"the pattern {pattern} was still backtracking after {SECONDS_TO_MATCH} s") from None


class Regex(TextSearch):
    """Python's `re.search`, or `re.fullmatch`, in the text as it is and with plain quotes, hyphens and spaces."""

    revision: ClassVar[int] = 2

    pattern: str | list[str] | None = None
    """What every output must match. By default, each case's expected value."""
    ignore_case: bool = False
    full_match: bool = False
    """The whole text must match, outer space aside."""

    @property
    def fixed(self) -> str | list[str] | None:
        return self.pattern

    def find(self, needles: list[str], text: str) -> list[str]:
        spellings = {text.strip(), plain_typography(text).strip()}
        return [
            needle
            for needle in needles
            if any(matches(needle, each, self.ignore_case, self.full_match) for each in spellings)
        ]

    def unusable(self, wanted: Any) -> str | None:
        try:
            for pattern in as_list(wanted):
                re.compile(as_text(pattern))
        except (re.error, OverflowError, RecursionError) as error:
            return f"a valid regular expression ({error})"
        return None if is_searchable(wanted) else "a regular expression"
