"""What calls cost, and where each price came from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from math import ceil
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.providers.session import CONFIGURED, REPORTED, UNKNOWN, Session, Usage
from eco_eval.providers.usage import Tokens, tokens_in
from eco_eval.spec.models import ModelConfig, Price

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
