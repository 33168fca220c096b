"""The ways in which a remote call fails, whichever client made it."""

import re
import time
from collections.abc import Collection, Mapping
from email.utils import mktime_tz, parsedate_tz

from eco_eval.errors import CallFailed, CannotMeasure
from eco_eval.secrets import redact

SHOWN = 400
PASSING = frozenset({408, 409, 424, 429, *range(500, 600)}) - {501}
"""Statuses with which a model's provider says "not now"."""
KEY_ADVICE = "Check the key or credentials, and the variable that holds them."
ADVICE = {
    401: KEY_ADVICE,
    402: "Check the account's credit.",
    403: KEY_ADVICE,
    404: "Check the model's name, and base_url (most end in /v1).",
    405: "Check base_url (most end in /v1).",
    **dict.fromkeys((301, 302, 307, 308), "Redirects are not followed: write the final URL in base_url."),
}
"""Statuses with which a model's provider will refuse every call."""
ABOUT_THE_SCHEMA = re.compile(r"response_format|json_schema")
TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input) is too long|too many (input )?tokens|reduce the length", re.I
)


class Transient(CallFailed):
    """Worth another try."""

    tries = 4
    label = "a server error"

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Throttled(Transient):
    tries = 8
    label = "throttling"


class TimedOut(Transient):
    tries = 2
    label = "a timeout"

    def __init__(self, timeout: float) -> None:
        super().__init__(f"timed out after {timeout:g} s (evaluation.timeout)")


class Dropped(Transient):
    tries = 3
    label = "a broken connection"


class Unreachable(Transient):
    tries = 5
    label = "a failed connection"


class Rejected(CallFailed):
    """The server will not take this request as it is."""


class TooLong(CallFailed):
    """The prompt does not fit in the model."""


def excerpt(text: str) -> str:
    """The start of a text from outside, on one line and fit to be stored."""
    words = " ".join(redact(text).split(maxsplit=SHOWN)[:SHOWN])
    return words[:SHOWN] + "..." * (len(words) > SHOWN)


def status_failure(
    where: str,
    status: int,
    headers: Mapping[str, str],
    body: str,
    passing: Collection[int] = PASSING,
    advice: Mapping[int, str] = ADVICE,
) -> Exception:
    """What an HTTP status other than success means for the call, or for the whole run."""
    message = f"HTTP {status}: {excerpt(body)}".removesuffix(": ")
    if status == 429 and "insufficient_quota" in body:
        return CannotMeasure(f"{where} replied {message}\n{ADVICE[402]}")
    if status in advice:
        return CannotMeasure(f"{where} replied {message}\n{advice[status]}")
    # llama.cpp's servers refuse a reply schema with a 500.
    if status in passing and not (status == 500 and ABOUT_THE_SCHEMA.search(body)):
        return (Throttled if status == 429 else Transient)(message, _retry_after(headers))
    return TooLong(message) if status == 413 or TOO_LONG.search(body) else Rejected(message)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(value)) else None
