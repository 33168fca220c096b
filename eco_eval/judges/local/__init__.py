"""The keyless judge. Its identity is here, so that naming a candidate loads none of the rest."""

from importlib.resources import files
from typing import Any

from eco_eval.providers.entailment import MODELS
from eco_eval.providers.local_embedder import ENGLISH, MULTILINGUAL
from eco_eval.spec.models import JudgeConfig
from eco_eval.store.digest import digest

REVISION = 3
"""Raise it when a change to the code can change a verdict, so that stored outputs are scored again."""


def identity(config: JudgeConfig) -> dict[str, Any]:
    """The code's revision, the fitted weights and the models."""
    weights = files(__package__).joinpath("weights.json").read_text("utf-8")
    return {"model": config.model, "revision": REVISION, "parts": digest([weights, ENGLISH, MULTILINGUAL, MODELS])}
