"""The `optimize` block."""

from typing import Self

from pydantic import Field, model_validator

from eco_eval.spec.models import ModelConfig
from eco_eval.spec.validation import Options
from eco_eval.workers import REFERENCE


class ProposerConfig(ModelConfig):
    """What writes new prompts: a chat model, or a function of your own."""

    model: str = ""
    python: str | None = Field(None, pattern=REFERENCE)
    """module:function, which takes the request's text and returns a prompt."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.model) == bool(self.python):
            raise ValueError("should name either a `model` or a `python` function")
        return self


class OptimizeConfig(Options):
    """The search for a better prompt."""

    prompt: str | None = Field(None, min_length=1)
    """A dotted path in `serving`. By default `prompt`, or the only key with that word in it."""
    metric: str | None = None
    """By default the promotion's quality, or the only metric."""
    proposer: ProposerConfig | None = None
    """By default the judge, if that is an LLM."""
    rounds: int = Field(4, ge=1, le=100)
    proposals: int = Field(8, ge=1, le=64)
    """How many prompts are proposed in each round."""
    max_calls: int | None = Field(None, ge=1)
    """Stop when one command has called the target and the proposer this often. Running it again continues."""
    max_cost: float | None = Field(None, gt=0)
    """Stop when one command has spent this much. By default, the evaluation's `max_cost`."""
