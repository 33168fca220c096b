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
NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing_hard_limit|specified .*API usage limits")
BAD_GENERATION = re.compile(r"failed_generation|json_validate_failed|tool_use_failed")
FILTER_STOPS = frozenset(
    {"content_filter", "content_filtered", "guardrail_intervened", "refusal"}
    | {"safety", "recitation", "blocklist", "prohibited_content", "spii"}
)
"""Why OpenAI, Bedrock, Anthropic and Gemini say that a reply ended, when a filter ended it."""


class Transient(CallFailed):
    """A failure that is worth another try."""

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


class BadGeneration(Rejected):
    """The server checked what the model wrote, and threw it away. Nothing is wrong with the request."""


class Withheld(Rejected):
    """The request was not sent, because these settings would not have reached the model as they are."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"the model does not take this {' or '.join(names)}")
        self.names = names


class TooLong(CallFailed):
    """The prompt does not fit in the model."""


def excerpt(text: str) -> str:
    """The start of a text from outside, on one line and fit to be stored."""
    words = " ".join(redact(text).split(maxsplit=SHOWN)[:SHOWN])
    return f"{words[:SHOWN]}..." if len(words) > SHOWN else words


def check_stop_reason(reason: object) -> None:
    """Raise `CallFailed` if a reply was stopped from outside, so that what is left of it is not taken for an answer."""
    # Gemini's OpenAI-style endpoint adds a detail, as in "content_filter: SAFETY".
    name = str(reason).lower().partition(":")[0]
    if name in FILTER_STOPS:
        raise CallFailed(f"a content filter stopped the reply ({excerpt(str(reason))})")
    if name == "model_context_window_exceeded":
        raise TooLong("the model's context window is full")
    if name in ("error", "other") or "malformed_" in str(reason).lower():
        raise CallFailed(f"the model failed before its reply was complete ({excerpt(str(reason))})")


def status_failure(
    where: str,
    status: int,
    headers: Mapping[str, str],
    body: str,
    passing: Collection[int] = PASSING,
    advice: Mapping[int, str] = ADVICE,
    meant: int | None = None,
) -> Exception:
    """What an HTTP status other than success, or the one that was `meant`, means for the call or the whole run."""
    message = f"HTTP {status}: {excerpt(body)}".removesuffix(": ")
    # First, since this body quotes the model, which may have written any of the words below.
    if status == 400 and BAD_GENERATION.search(body):
        return BadGeneration(message)
    if status in (400, 429) and NO_CREDIT.search(body):
        return CannotMeasure(f"{where} replied {message}\n{ADVICE[402]}")
    # One request that is larger than a whole minute's quota of tokens will never be let through.
    if status == 429 and "request too large" in body.lower():
        return TooLong(message)
    status = status if status in advice else meant or status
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
