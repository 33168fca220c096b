"""What calls cost. Prices come from the config: a built-in table would go stale."""

from collections.abc import Iterable, Sequence
from math import ceil

import msgspec

from eco_eval.errors import BadInput
from eco_eval.providers.session import Session, Usage
from eco_eval.spec.models import ModelConfig

BYTES_PER_TOKEN = 4


class Forecast(msgspec.Struct):
    """What calls are likely to use."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """None when it cannot be known."""

    @classmethod
    def of_call(cls, config: ModelConfig, input_tokens: int, output_tokens: int) -> "Forecast":
        cost = config.price.of(input_tokens, output_tokens) if config.price else None
        return cls(1, input_tokens, output_tokens, cost)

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


def bill(config: ModelConfig, input_tokens: int, output_tokens: int) -> Usage:
    """The usage of one call."""
    cost = config.price.of(input_tokens, output_tokens) if config.price else 0.0
    return Usage(calls=1, input_tokens=input_tokens, output_tokens=output_tokens, cost=cost)


def billed_output(input_tokens: int | None, output_tokens: int | None, total_tokens: int | None) -> int:
    """Gemini and xAI bill thinking as output, but count it only in the total."""
    unlisted = (total_tokens or 0) - input_tokens if input_tokens else 0
    return max(output_tokens or 0, unlisted)


def require_price(config: ModelConfig, session: Session) -> None:
    """Refuse a model without a price when there is a budget, since its calls would count as free."""
    if session.meter.max_cost is not None and config.price is None:
        raise BadInput(
            f"max_cost is set, but {config.model} has no price. Beside its other settings, add "
            "`price: {input: 0.15, output: 0.6}` with what a million tokens cost (0 if they are free)."
        )
