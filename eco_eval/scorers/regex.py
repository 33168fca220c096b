"""Does the output match a regular expression?"""

import re
from typing import Any, ClassVar

from pydantic import field_validator

from eco_eval.files.as_read import plain_typography
from eco_eval.files.lookup import as_text
from eco_eval.scorers.fields import as_list
from eco_eval.scorers.text_search import TextSearch, is_searchable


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
        search, flags = re.fullmatch if self.full_match else re.search, re.IGNORECASE if self.ignore_case else 0
        spellings = {text.strip(), plain_typography(text).strip()}
        return [needle for needle in needles if any(search(needle, spelling, flags) for spelling in spellings)]

    def unusable(self, wanted: Any) -> str | None:
        return _lack_in(wanted)
