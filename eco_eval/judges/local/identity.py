"""Lists all that can change the local judge's verdicts, for the candidate's hash."""

from importlib.resources import files
from typing import Any

from eco_eval.judges import correctness, reading
from eco_eval.providers.hub import HubModel
from eco_eval.providers.local_embedder import ENGLISH, MULTILINGUAL
from eco_eval.spec.models import JudgeConfig
from eco_eval.store.digest import digest

REVISION = 2
"""Raise it when a change to the code can change a verdict, so that stored outputs are scored again."""
NLI = HubModel("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb")


def identity(config: JudgeConfig) -> dict[str, Any]:
    """The rules, word lists, weights and models."""
    paths = [files(reading) / "lexicons.toml", files(__package__) / "weights.json"]
    paths += [files(correctness) / name for name in ("words.toml", "weights.json")]
    tables = [path.read_text("utf-8") for path in paths]
    models = [ENGLISH, MULTILINGUAL, NLI] if config.model == "local-nli" else [ENGLISH, MULTILINGUAL]
    return {"model": config.model, "revision": REVISION, "parts": digest([tables, models])}
