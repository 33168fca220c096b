"""One request, read from a row of any format."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.values import as_boolean, as_list, as_number, as_timestamp, shown
from eco_eval.scorers.fields import Passage, passages
from eco_eval.scorers.refusals import LONGEST_REFUSAL, is_refusal
from eco_eval.spec.monitoring import EARLIEST_DAY, LATEST_DAY, MonitoringConfig

T = TypeVar("T")
KEYS = 2**63
"""Keys are spread evenly below this, so those under a share of it are a stable random sample."""
MAX_VECTOR_SIZE = 4096
_NOTHING = frozenset(["", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-"])
_THUMBS_DOWN = {
    **dict.fromkeys(["down", "thumbs_down", "negative", "dislike", "bad", "no", "false", "-1", "-1.0", "👎"], True),
    **dict.fromkeys(["up", "thumbs_up", "positive", "like", "good", "yes", "true", "1", "1.0", "+1", "👍"], False),
    "neutral": None,
}
_is_refusal = lru_cache(4096)(is_refusal)


class Row(dict[str, Any]):
    """A table's row whose numbers may have decimal commas."""


class Record(msgspec.Struct, gc=False):
    """The fields that every pass over the traffic needs. `RecordReader` reads the others from `row`."""

    key: int
    id: str | None
    day: date
    query: str
    language: str | None
    answer: str | None
    abstained: bool | None
    retrieval_score: float | None
    confidence: float | None
    thumbs_down: bool | None
    row: dict[str, Any]

    @property
    def inputs(self) -> dict[str, Any]:
        return own if isinstance(own := self.row.get("inputs"), dict) else {}

    @property
    def refused(self) -> bool | None:
        """The flag, or else whether the answer is only a refusal."""
        if self.abstained is not None or self.answer is None:
            return self.abstained
        return len(self.answer) <= LONGEST_REFUSAL and _is_refusal(self.answer)


class RecordReader:
    """Applies the field mapping. What it cannot read raises a `ValueError` that names the field and the fix."""

    def __init__(self, settings: MonitoringConfig) -> None:
        self.paths: dict[str, str] = settings.fields.model_dump()
        self._zone = settings.zone

    def read(self, row: Any) -> Record:
        if not isinstance(row, dict):
            raise ValueError('a record should be an object, like {"timestamp": "...", "query": "..."}.')
        moment, query = self._optional(row, "timestamp", self._moment), self._text(row, "query")
        if moment is None or query is None:
            field = "query" if moment else "timestamp"
            raise ValueError(
                f"has no {self.paths[field]}. Add it, or map it: monitoring.fields, or --field {field}=NAME."
            )
        name, answer = self._optional(row, "id", _stripped), self._text(row, "answer")
        language = self._optional(row, "language", _language)
        score, confidence = self.number(row, "retrieval_score"), self.number(row, "confidence")
        if score is None:
            scores = (each.score for each in self.contexts(row) if each.score is not None)
            score = next(filter(math.isfinite, scores), None)
        identity = name or repr((moment.timestamp(), query, language, score, confidence))
        key = int.from_bytes(blake2b(identity.encode(), digest_size=8).digest()) % KEYS
        abstained = self._optional(row, "abstained", as_boolean)
        thumbs_down = self._optional(row, "feedback", _thumbs_down)
        return Record(key, name, moment.date(), query, language, answer, abstained, score, confidence, thumbs_down, row)

    def day(self, row: Any) -> date | None:
        """Of a row that may not be readable otherwise."""
        with suppress(ValueError):
            if isinstance(row, dict) and (moment := self._optional(row, "timestamp", self._moment)):
                return moment.date()
        return None

    def value(self, row: dict[str, Any], field: str) -> Any:
        """None when it is absent."""
        path = self.paths.get(field, field)
        if (found := row.get(path)) is None and "." in path:
            return None if (found := lookup(row, path)) is MISSING else found
        return found

    def number(self, row: dict[str, Any], field: str) -> float | None:
        if type(found := self.value(row, field)) is float:
            return found if math.isfinite(found) else None
        return self._optional(row, field, lambda value: float(as_number(str(value), isinstance(row, Row))))

    def contexts(self, row: dict[str, Any]) -> list[Passage]:
        if isinstance(found := self.value(row, "contexts"), str):
            with suppress(ValueError):  # then it is one passage that begins with a bracket
                found = as_list(found)
        return passages(found) if found else []

    def flags(self, row: dict[str, Any]) -> set[str]:
        """From a list, a mapping to true or false, or a cell such as `a; b`."""
        found = self.value(row, "flags")
        if isinstance(found, dict):
            found = [name for name, raised in found.items() if raised]
        elif not isinstance(found, list):
            found = as_text(found).translate(str.maketrans(";|", ",,", "[]'\"")).split(",")
        return {str(flag).strip().lower() for flag in found}

    def vector(self, row: dict[str, Any]) -> list[float] | None:
        """The record's own embedding at unit length, if it has one with a direction."""
        if isinstance(found := self.value(row, "embedding"), str):
            found = found.strip("[] \n").replace(",", " ").split()
        with suppress(ValueError, TypeError, OverflowError):
            vector = list(map(float, found))
            if 0 < (length := math.hypot(*vector)) < math.inf and len(vector) <= MAX_VECTOR_SIZE:
                return [number / length for number in vector]
        return None

    def _moment(self, value: Any) -> datetime:
        moment = as_timestamp(value, self._zone).astimezone(self._zone)
        if not EARLIEST_DAY <= moment.date() < LATEST_DAY:
            raise ValueError(f"the year {moment.year} is no time of traffic. Log when the request came.")
        return moment

    def _text(self, row: dict[str, Any], field: str) -> str | None:
        found = self.value(row, field)
        return (_stripped(found) or None) if found == found else None  # NaN is an empty cell

    def _optional(self, row: dict[str, Any], field: str, read: Callable[[Any], T]) -> T | None:
        found = self.value(row, field)
        if found is None or found != found or (type(found) is str and found.strip().lower() in _NOTHING):
            return None
        try:
            return read(found)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{self.paths.get(field, field)}: {error}") from None


def _stripped(value: Any) -> str:
    return (value if type(value) is str else as_text(value)).strip()


def _language(value: Any) -> str:
    """`en-GB` and `EN` are `en`."""
    return sys.intern(str(value).strip().lower().replace("_", "-").partition("-")[0][:20])


def _thumbs_down(value: Any) -> bool | None:
    # 0 is "down" in some logs and "no feedback" in others.
    if (word := str(value).strip().lower().replace(" ", "_").replace("s-", "s_")) not in _THUMBS_DOWN:
        raise ValueError(f"{shown(value)} is not up or down. Write up, down or null.")
    return _THUMBS_DOWN[word]
