"""One request, read from a row of any format."""

import math
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.values import as_boolean, as_list, as_number, as_timestamp, shown
from eco_eval.scorers.fields import LONGEST_REFUSAL, Passage, is_refusal, passages
from eco_eval.spec.monitoring import EARLIEST_DAY, LATEST_DAY, MonitoringConfig
from eco_eval.transcript import skim_messages

T = TypeVar("T")
KEYS = 2**63
"""Keys are spread evenly below this, so those under a share of it are a stable random sample."""
MAX_VECTOR_SIZE = 4096
NO_CONTENT = (
    "the trace does not say what the user asked. Turn on your tracing library's capture of messages, such as "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, and export its logs too; or map monitoring.fields.query."
)
_NOTHING = frozenset(["", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "-"])
_THUMBS_DOWN = {
    **dict.fromkeys(["down", "thumbs_down", "negative", "dislike", "bad", "no", "false", "-1", "-1.0", "👎"], True),
    **dict.fromkeys(["up", "thumbs_up", "positive", "like", "good", "yes", "true", "1", "1.0", "+1", "👍"], False),
    "neutral": None,
}
_NO_ERROR = re.compile(r"false|no|n|f|0(\.0)?|ok|success(ful)?|succeeded|completed?|unset|[23]\d\d|\{\}|\[\]")
_DURATION = re.compile(r"([\d.]+)\s*(ms|s)")
_TIME_IN_TEXT = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:[\d.]+)?(Z|[-+]\d\d:\d\d)?")
_READ_FOR_EVERY_RECORD = (
    *("id", "timestamp", "query", "answer", "language", "abstained", "retrieval_score", "confidence", "feedback"),
    *("contexts", "messages", "release", "latency", "cost", "error"),
)
_is_refusal = lru_cache(4096)(is_refusal)


class Row(dict[str, Any]):
    """A table's row whose numbers may have decimal commas."""


class TraceRow(dict[str, Any]):
    """A row that was put together from a trace's spans."""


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
    time: float
    """In seconds since 1970."""
    release: str | None
    latency: float | None
    cost: float | None
    failed: bool
    has_contexts: bool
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
    """Reads a row's fields through the field mapping.

    A bad value raises a `ValueError` that names the field and the fix.
    """

    def __init__(self, settings: MonitoringConfig) -> None:
        self.paths: dict[str, str] = settings.fields.model_dump()
        self._zone = UTC if settings.timezone == "UTC" else settings.zone  # much the quicker to convert to
        self._usual_paths = [self.paths[field] for field in _READ_FOR_EVERY_RECORD]
        self._is_nested = any("." in path for path in self._usual_paths)

    def read(self, row: Any) -> Record:
        """This runs for every line of traffic, so values that already have the right type skip their readers."""
        if not isinstance(row, dict):
            raise ValueError('a record should be an object, like {"timestamp": "...", "query": "..."}.')
        (name, time, query, answer, language, abstained, score, confidence, feedback, *rest) = (
            [self.value(row, field) for field in _READ_FOR_EVERY_RECORD]
            if self._is_nested
            else map(row.get, self._usual_paths)
        )
        contexts, messages, release, latency, cost, error = rest
        moment = self._usual_moment(time) or self._read("timestamp", time, self._moment)
        query = (query.strip() or None) if type(query) is str else _text(query)
        answer = (answer.strip() or None) if type(answer) is str else _text(answer)
        if messages and not (query and answer):
            asked, answered = _last_exchange(self.messages(row))
            query, answer = query or asked, answer or answered
        if moment and query is None and isinstance(row, TraceRow):
            raise ValueError(NO_CONTENT)
        if moment is None or query is None:
            field = "query" if moment else "timestamp"
            raise ValueError(f"has no {self.paths[field]}. Add it, or name its column under monitoring.fields.{field}.")
        if score is not None and not (type(score) is float and math.isfinite(score)):
            score = self.number(row, "retrieval_score")
        if score is None and contexts:
            scores = (each.score for each in self.contexts(row) if each.score is not None)
            score = next(filter(math.isfinite, scores), None)
        if confidence is not None and not (type(confidence) is float and math.isfinite(confidence)):
            confidence = self.number(row, "confidence")
        if cost is None and "usage" in row:
            cost = self.value(row, "usage.cost")
        if name is not None and (name := _stripped(name)).lower() in _NOTHING:
            name = None
        seconds = moment.timestamp()
        language = None if language is None else _language(language if type(language) is str else str(language))
        identity = name or repr((seconds, query, language, score, confidence))
        return Record(
            int.from_bytes(blake2b(identity.encode(), digest_size=8).digest()) % KEYS,
            name,
            moment.date(),
            query,
            language,
            answer,
            abstained if type(abstained) is bool else self._read("abstained", abstained, as_boolean),
            score,
            confidence,
            None if feedback is None else self._read("feedback", feedback, _thumbs_down),
            seconds,
            None if release is None else _release(_stripped(release)),
            None if latency is None else _amount(latency),
            None if cost is None else _amount(cost),
            bool(error) and not _is_nothing(error) and not _NO_ERROR.fullmatch(str(error).strip().lower()),
            bool(contexts) and contexts != "[]" and not _is_nothing(contexts),
            row,
        )

    def day(self, row: Any) -> date | None:
        """The day of a row that cannot be read otherwise, or of a line that is not even JSON."""
        if isinstance(row, bytes):
            time = found[0].decode() if (found := _TIME_IN_TEXT.search(row)) else None
        else:
            time = self.value(row, "timestamp") if isinstance(row, dict) else None
        with suppress(ValueError):
            if moment := self._read("timestamp", time, self._moment):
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
        return self._read(field, found, lambda value: float(as_number(str(value), isinstance(row, Row))))

    def messages(self, row: dict[str, Any]) -> list[Any]:
        if isinstance(found := self.value(row, "messages"), str):
            with suppress(ValueError):  # a table's cell
                found = as_list(found)
        return found if isinstance(found, list) else []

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

    def _usual_moment(self, value: Any) -> datetime | None:
        """The short way, for ISO 8601 with an offset in this century."""
        try:
            moment = datetime.fromisoformat(value) if value[:2] == "20" and value[4] == "-" else None
        except (TypeError, ValueError, LookupError):
            return None
        return moment.astimezone(self._zone) if moment and moment.tzinfo else None

    def _moment(self, value: Any) -> datetime:
        moment = as_timestamp(value, self._zone).astimezone(self._zone)
        if not EARLIEST_DAY <= moment.date() < LATEST_DAY:
            raise ValueError(f"the year {moment.year} cannot be right. Log the time at which the request arrived.")
        return moment

    def _read(self, field: str, found: Any, read: Callable[[Any], T]) -> T | None:
        if _is_nothing(found):
            return None
        try:
            return read(found)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{self.paths.get(field, field)}: {error}") from None


def _is_nothing(value: Any) -> bool:
    return value.strip().lower() in _NOTHING if type(value) is str else value is None or value != value


def _stripped(value: Any) -> str:
    return (value if type(value) is str else as_text(value)).strip()


def _text(value: Any) -> str | None:
    return (_stripped(value) or None) if value == value else None  # NaN is an empty cell


@lru_cache(1024)
def _language(label: str) -> str | None:
    """`en-GB` and `EN` are `en`."""
    return None if _is_nothing(label) else sys.intern(label.strip().lower().replace("_", "-").partition("-")[0][:20])


@lru_cache(1024)
def _release(name: str) -> str | None:
    """A table with empty cells holds version 3 as 3.0."""
    return None if _is_nothing(name) else sys.intern(re.sub(r"^(\d+)\.0$", r"\1", name)[:100])


def _amount(value: Any) -> float | None:
    """Seconds or money. One that cannot be read is missing: the rest of its record is still worth checking."""
    if type(value) is str:
        with suppress(ValueError):
            if duration := _DURATION.fullmatch(value.strip()):
                value = float(duration[1]) / (1000 if duration[2] == "ms" else 1)
            else:
                value = as_number(value.strip("$€£ "))
    return float(value) if type(value) in (int, float) and 0 <= value < 1e30 else None


def _last_exchange(messages: list[Any]) -> tuple[str | None, str | None]:
    """The user's last message, and the reply to it."""
    transcript = skim_messages(messages)
    asked = next((message.text for message in reversed(transcript.messages) if message.role == "user"), "")
    is_answered = bool(transcript.messages) and transcript.messages[-1].role == "assistant"
    return _text(asked), _text(transcript.answer) if is_answered else None


def _thumbs_down(value: Any) -> bool | None:
    # 0 is "down" in some logs and "no feedback" in others.
    if (word := str(value).strip().lower().replace(" ", "_").replace("s-", "s_")) not in _THUMBS_DOWN:
        raise ValueError(f"{shown(value)} is not up or down. Write up, down or null.")
    return _THUMBS_DOWN[word]
