"""Lists all that can change an LLM judge's verdicts, for the candidate's hash."""

from typing import Any

from eco_eval.judges.llm import prompts
from eco_eval.providers.embeddings import LOCAL_EMBEDDERS
from eco_eval.spec.models import JudgeConfig
from eco_eval.store.digest import digest

REVISION = 3
"""Raise it when replies are read differently. A change to the prompts counts by itself."""


def identity(config: JudgeConfig) -> dict[str, Any]:
    """All that can change a verdict."""
    embeddings = config.embeddings
    claims = [prompts.SUPPORT, prompts.RETRIEVAL, prompts.USEFULNESS]
    facts = [prompts.CORRECTNESS, prompts.SUPPORT_AND_CORRECTNESS]
    return {
        **config.identity(),
        "embeddings": embeddings
        and (embeddings.model if embeddings.model in LOCAL_EMBEDDERS else embeddings.identity()),
        "max_context_chars": config.max_context_chars,
        "guidance": config.guidance,
        "prompts": digest(
            [REVISION, claims, facts, prompts.RELEVANCE, prompts.GRADE, prompts.PREFERENCE, prompts.GUIDANCE]
        ),
    }
