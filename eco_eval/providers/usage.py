"""Reads tokens and cost from a reply or a transcript, in the spelling of any vendor or framework."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

NAMES = {
    "input": ("inputtokens", "prompttokens", "prompttokencount", "requesttokens"),
    "output": ("outputtokens", "completiontokens", "candidatestokencount", "responsetokens"),
    "total": ("totaltokens", "totaltokencount"),
    "reasoning": ("reasoningtokens", "outputreasoningtokens", "reasoning"),
    "reasoning_apart": ("thoughtstokencount",),
    "cached": (
        *("cachedtokens", "cachereadtokens", "cacheread", "cachedinputtokens"),
        *("promptcachehittokens", "cachedcontenttokencount"),
    ),
    "cache_written": ("cachewritetokens", "cachecreation"),
    "cached_apart": ("cachereadinputtokens",),
    "cache_written_apart": ("cachecreationinputtokens", "cachewriteinputtokens"),
    "calls": ("calls", "requests"),
    "cost": ("cost", "costusd", "totalcost", "totalcostusd"),
    "upstream_cost": ("upstreaminferencecost",),
}
"""Without case or underscores. What is `apart` is not in the vendor's own count of input or output."""
MEANINGS = {name: meaning for meaning, names in NAMES.items() for name in names}
DETAILS = ("_details", "Details")
USAGE_KEYS = ("usage_metadata", "usageMetadata", "usage", "token_usage")
MODEL_KEYS = ("model", "model_name", "model_id", "modelId", "model_version", "modelVersion")
PROVIDER_KEYS = ("provider", "provider_name", "model_provider")
WRAPPERS = ("data", "kwargs", "message", "metadata", "response_metadata")
"""Where frameworks put a message's fields, or those about its call."""


class Tokens(msgspec.Struct):
    """What one model reported, for one call or for several."""

    input: int = 0
    """All that was read, with the cached tokens."""
    output: int = 0
    """All that was written, with the reasoning."""
    cached: int = 0
    cache_written: int = 0
    reasoning: int = 0
    calls: int = 1
    cost: float | None = None
    model: str | None = None
    provider: str | None = None


def read_tokens(usage: Any) -> Tokens:
    """The counts in one `usage` object. What is not an amount is left out."""
    if not isinstance(usage, dict):
        return Tokens()
    found: dict[str, Any] = {}
    details = [value for name, value in usage.items() if name.endswith(DETAILS) and isinstance(value, dict)]
    for name, amount in (item for fields in (usage, *details) for item in fields.items()):
        if type(amount) in (int, float) and 0 <= amount < 1e15 and (meaning := _meaning(name)):
            found[meaning] = found.get(meaning) or amount

    def count(*meanings: str) -> int:
        return sum(int(found.get(meaning, 0)) for meaning in meanings)

    # Gateways that speak OpenAI's API pass Anthropic's names on, beside a whole count.
    read = count("input") if "prompt_tokens" in usage else count("input", "cached_apart", "cache_written_apart")
    # OpenAI-style replies of Gemini and xAI count thinking only in the total, though it is billed as output.
    written = max(count("output", "reasoning_apart"), count("total") - read if read else 0)
    cached = min(count("cached") or count("cached_apart"), read)
    cache_written = min(count("cache_written") or count("cache_written_apart"), read - cached)
    reasoning = max(count("reasoning"), written - count("output"))
    # With the user's own key, OpenRouter's cost is only its fee.
    cost = found.get("cost", 0) + found.get("upstream_cost", 0) if usage.get("is_byok") else found.get("cost")
    return Tokens(read, written, cached, cache_written, reasoning, count("calls") or 1, cost and float(cost))


def tokens_in(output: dict[str, Any], earlier: Sequence[Any] = ()) -> list[Tokens]:
    """What a target's output says that it used: its own `usage`, or else that of each of its messages.

    Messages that repeat `earlier` ones were paid for then.
    """
    own = list(_own(output.get("usage")))
    if any(tokens.cost is not None for tokens in own) or not isinstance(messages := output.get("messages"), list):
        return own
    of_messages = [
        tokens
        for place, message in enumerate(messages, 1)
        if isinstance(message, dict) and (tokens := _of_message(message))
        if place == len(messages) or message not in earlier
    ]
    # A total may hold calls that the messages do not show.
    return of_messages if _size(of_messages) >= max(_size(own), 1) else own


def _size(reports: list[Tokens]) -> int:
    return sum(tokens.input + tokens.output for tokens in reports)


def _own(usage: Any) -> Iterator[Tokens]:
    """One `usage`, a list of them, or one for each model's name as LangChain's callback gives them."""
    if isinstance(usage, list):
        for each in usage:
            yield from _own(each)
    elif usage and isinstance(usage, dict):
        if all(isinstance(each, dict) and "input_tokens" in each for each in usage.values()):
            yield from (_named(read_tokens(each), [{"model": model}]) for model, each in usage.items())
        else:
            yield _named(read_tokens(usage), [usage])


def _of_message(message: dict[str, Any]) -> Tokens | None:
    places = [message]
    for place in places:
        places += [inner for name in WRAPPERS if isinstance(inner := place.get(name), dict)]
    reports = (read_tokens(place[name]) for name in USAGE_KEYS for place in places if place.get(name))
    counted = [tokens for tokens in reports if tokens.input or tokens.output]
    if not counted:
        # A model wrote it at a cost that nobody counted, unless it names none.
        return uncounted if (uncounted := _named(Tokens(), places)).model else None
    # LangChain keeps the provider's own report, which may have a cost, beside its own.
    counted[0].cost = next((tokens.cost for tokens in counted if tokens.cost is not None), None)
    return _named(counted[0], places)


def _named(tokens: Tokens, places: list[dict[str, Any]]) -> Tokens:
    tokens.model, tokens.provider = (
        next((str(place[name]) for place in places for name in names if place.get(name)), None)
        for names in (MODEL_KEYS, PROVIDER_KEYS)
    )
    return tokens


@lru_cache(maxsize=1024)
def _meaning(name: str) -> str | None:
    return MEANINGS.get(name.replace("_", "").lower())
