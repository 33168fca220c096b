"""Reads the tokens in any vendor's or framework's spelling, and says what they cost and where the price came from."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from math import ceil
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.providers.session import CONFIGURED, REPORTED, UNKNOWN, Session, Usage
from eco_eval.spec.models import ModelConfig, Price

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
ABOUT_A_CALL = frozenset((*USAGE_KEYS, *MODEL_KEYS, *WRAPPERS))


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
        if isinstance(message, dict) and not ABOUT_A_CALL.isdisjoint(message) and (tokens := _of_message(message))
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


BYTES_PER_TOKEN = 4
ADD_PRICE = "`price: {input: 0.15, output: 0.6}` with what a million tokens cost (0 if they are free)."
CLOSED = ("openai", "anthropic", "google", "x-ai")
"""Makers whose models cost their list price behind any gateway, since nobody else can run them."""
OPEN_WEIGHTS = re.compile("gpt-oss|gemma|llama")


class Forecast(msgspec.Struct):
    """What calls are likely to use."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """None when it cannot be known."""

    @classmethod
    def of_call(cls, config: ModelConfig, input_tokens: int, output_tokens: int) -> "Forecast":
        return cls(
            1, input_tokens, output_tokens, bill(Tokens(input_tokens, output_tokens), config.price, config).known_cost
        )

    @classmethod
    def total(cls, parts: Sequence["Forecast"], times: float = 1) -> "Forecast":
        costs = [part.cost for part in parts if part.cost is not None]
        return cls(
            round(times * sum(part.calls for part in parts)),
            round(times * sum(part.input_tokens for part in parts)),
            round(times * sum(part.output_tokens for part in parts)),
            times * sum(costs) if len(costs) == len(parts) else None,
        )


def guess_tokens(texts: Iterable[str]) -> int:
    """A rough count of tokens, for estimates and for servers that report no usage."""
    return ceil(sum(len(text.encode(errors="replace")) for text in texts) / BYTES_PER_TOKEN)


def bill(tokens: Tokens, price: Price | None, config: ModelConfig | None = None) -> Usage:
    """What these tokens cost: at the configured price, else as the provider reported, else at the list price."""
    if price:
        cost, source = price.of(tokens.input, tokens.output, tokens.cached), CONFIGURED
    elif tokens.cost is not None:
        cost, source = tokens.cost, REPORTED
    else:
        cost, source = _at_list_price(tokens, config)
    return Usage(
        calls=tokens.calls,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cached_tokens=tokens.cached,
        cost=cost,
        prices={source},
        models={tokens.model} if tokens.model else set(),
    )


def bill_output(output: dict[str, Any], serving: Mapping[str, Any], earlier: Sequence[Any] = ()) -> Usage | None:
    """What an application's output says that it used. `serving` may name the model, and give its price."""
    if not (reports := tokens_in(output, earlier)):
        return None
    total, price = Usage(), None
    # To an application, `serving.price` may mean anything.
    if isinstance(serving.get("price"), dict):
        with suppress(ValueError):
            price = Price(**serving["price"])
    for tokens in reports:
        is_counted = bool(tokens.input or tokens.output)
        if is_counted and not tokens.model and isinstance(serving.get("model"), str):
            tokens.model = serving["model"]
        total.add(bill(tokens, price if is_counted and tokens.cost is None else None))
    return total


def is_priced(config: ModelConfig) -> bool:
    return Forecast.of_call(config, 1, 1).cost is not None


def require_price(config: ModelConfig, session: Session) -> None:
    """Refuse a model without a price when there is a budget, since its calls would count as free."""
    if session.meter.max_cost is not None and not is_priced(config):
        raise BadInput(
            f"max_cost is set, but {config.model} has no price, and is not in the list. "
            f"Beside its other settings, add {ADD_PRICE}"
        )


def _at_list_price(tokens: Tokens, config: ModelConfig | None) -> tuple[float, str]:
    """From the prices that genai-prices ships with. It fetches none unless it is asked to."""
    names = [name for name in (tokens.model, config and config.model) if name]
    if not (names and (tokens.input or tokens.output)):
        return 0.0, UNKNOWN
    import genai_prices

    provider, url = (config.provider, config.endpoint) if config else (tokens.provider, None)
    if not (listed := next(filter(None, (_listed(name, provider, url) for name in names)), None)):
        return 0.0, UNKNOWN
    seller, model = listed
    # A long prompt may cost more a token, so a total of several calls is priced as that many average ones.
    calls = tokens.calls
    average = genai_prices.Usage(
        input_tokens=tokens.input / calls,
        output_tokens=tokens.output / calls,
        cache_read_tokens=tokens.cached / calls,
        cache_write_tokens=tokens.cache_written / calls,
    )
    with suppress(ValueError):
        # The list has no figures for some models that it names.
        if cost := calls * float(model.calc_price(average, seller).total_price):
            return cost, f"genai-prices {genai_prices.__version__}: {seller.id}/{model.id}"
    return 0.0, UNKNOWN


@lru_cache(maxsize=256)
def _listed(name: str, provider: str | None, url: str | None) -> tuple[Any, Any] | None:
    """Who sells this model, and their entry for it."""
    from genai_prices.data_snapshot import get_snapshot

    find = get_snapshot().find_provider_model
    name = name.removeprefix("models/")
    with suppress(LookupError):
        if url and provider == "openai":
            return find(name, None, None, url)
        if provider:
            return find(name, None, provider, None)
    # Frameworks write "openai:gpt-4.1" and "openai/gpt-4.1". Bedrock's ids have a dot after the maker.
    prefix, _, rest = name.replace("/", ":", 1).partition(":")
    for model, seller in ((name, None), (rest, prefix), (name, "openai"), (name, "aws")):
        with suppress(LookupError):
            found = find(model, None, seller, None)
            # At an address that is not in the list, an open model is likely to run on the user's own machine.
            if not (url or provider) or (found[0].id in CLOSED and not OPEN_WEIGHTS.search(found[1].id)):
                return found
    return None
