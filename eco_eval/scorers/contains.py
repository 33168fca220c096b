"""Is the expected text in the output?"""

from pydantic import field_validator

from eco_eval.scorers.fields import fold_spaces
from eco_eval.scorers.text_search import TextSearch, is_searchable


class Contains(TextSearch):
    """A substring search that ignores case and line breaks."""

    value: str | list[str] | None = None
    """The text that every output must hold. By default, each case's expected value."""
    ignore_case: bool = True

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
        plain = fold_spaces if self.ignore_case else lambda text: " ".join(text.split())
        text = plain(text)
        return [needle for needle in needles if plain(needle) in text]
