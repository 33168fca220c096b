"""Lines and tables of plain text. A result is worded once, as these, and each front door draws them in its own way."""

import re
from typing import Literal, NamedTuple

Tone = Literal["", "title", "info", "soft", "good", "warn", "bad"]


class Line(NamedTuple):
    text: str
    tone: Tone = ""
    strong: bool = False
    """Whether it is a conclusion."""
    label: str = ""
    """What the text is the value of."""
    margin: int = 0
    """How far in the text stands, also where it wraps."""


Rows = list[dict[str, str]]
Block = str | Line | Rows

_WORDS: dict[Tone, tuple[str, ...]] = {
    "good": ("pass", "passed", "better", "ok", "recommended", "newly fixed", "to prod", "May ship"),
    "warn": (
        *("within noise", "flaky", "not scored", "to staging", "rolled back"),
        *("insufficient data", "unchecked", "recovered"),
    ),
    "bad": (
        *("fail", "failed", "blocked", "inconclusive", "unmeasured", "regressed", "newly broken"),
        *("refused", "drift", "degraded", "Blocked", "Not measured"),
    ),
}
TONES = {word: tone for tone, words in _WORDS.items() for word in words}
"""The words that are shown in colour when a cell holds nothing else."""
CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
"""What a terminal would obey, and what XML cannot hold."""


def filled_columns(rows: Rows) -> list[str]:
    """The columns that have a value in at least one row."""
    return [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]


def formatted(value: float | None, spec: str = ".3f") -> str:
    return "" if value is None else format(value, spec)


def clipped(text: str, longest: int = 20_000) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text) - longest:,} more characters)"
