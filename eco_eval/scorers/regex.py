"""Does the output match a regular expression?"""

import re
from typing import Any, ClassVar

from pydantic import field_validator

from eco_eval.errors import CallFailed
from eco_eval.files.as_read import plain_typography
from eco_eval.files.lookup import as_text
from eco_eval.scorers.fields import as_list
from eco_eval.scorers.text_search import TextSearch, is_searchable

SECONDS_TO_MATCH = 2


def matches(pattern: str, text: str, ignore_case: bool = False, whole: bool = False) -> bool:
    """Python's own `re` cannot be stopped while it backtracks, and would freeze the run."""
    import regex

    search = regex.fullmatch if whole else regex.search
    try:
        return bool(search(pattern, text, regex.IGNORECASE if ignore_case else 0, timeout=SECONDS_TO_MATCH))
    except TimeoutError:
        raise CallFailed(f"the pattern {pattern} was still backtracking after {SECONDS_TO_MATCH} s") from None


def _lack_in(patterns: Any) -> str | None:
    try:
        for pattern in as_list(patterns):
            re.compile(as_text(pattern))
    except (re.error, OverflowError, RecursionError) as error:
        return f"a valid regular expression ({error})"
    return None if is_searchable(patterns) else "a regular expression"


class Regex(TextSearch):
    """Python's `re.search`, or `re.fullmatch`, in the text as it is and with plain quotes, hyphens and spaces."""

    revision: ClassVar[int] = 2

    pattern: str | list[str] | None = None
    """What every output must match. By default, each case's expected value."""
    ignore_case: bool = False
    full_match: bool = False
    """The whole text must match, outer space aside."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | list[str] | None) -> str | list[str] | None:
        if pattern is not None and (lack := _lack_in(pattern)):
            raise ValueError(f"should be {lack}")
        return pattern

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
        return _lack_in(wanted)
