"""Is the expected text in the output?"""

from typing import ClassVar

from pydantic import field_validator

from eco_eval.files.as_read import folded, holds_whole, plain_text, without_thousands
from eco_eval.scorers.text_search import TextSearch, is_searchable


class Contains(TextSearch):
    """A search for whole words and numbers, which ignores case, typography and line breaks."""

    revision: ClassVar[int] = 2

    value: str | list[str] | None = None
    """The text that every output must hold. By default, each case's expected value."""
    ignore_case: bool = True
    whole: bool | None = None
    """Whether only whole words and numbers match. They do by default, except with `absent`."""

    @field_validator("value")
    @classmethod
    def _not_blank(cls, value: str | list[str] | None) -> str | list[str] | None:
        if value is not None and not is_searchable(value):
            raise ValueError("should be some text to look for")
        return value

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
