"""The judges, which grade answers: the local one that needs no key, and any LLM."""

from typing import Any

from eco_eval.errors import BadInput
from eco_eval.judges.base import Judge
from eco_eval.providers.session import Session
from eco_eval.spec.models import JudgeConfig

LOCAL_MODELS = ("local", "local-nli")
CANNOT_BE_GUIDED = "the keyless judge cannot follow judge.guidance. Name an LLM in judge.model, or remove the guidance."


def open_judge(config: JudgeConfig, session: Session) -> Judge:
    """Open the configured judge. If it cannot be used, no other judge takes its place."""
    if config.model in LOCAL_MODELS:
        if config.guidance:
            raise BadInput(CANNOT_BE_GUIDED)
        from eco_eval.judges.local.judge import LocalJudge

        return LocalJudge(config, session)
    from eco_eval.judges.llm.judge import LlmJudge

    return LlmJudge(config, session)


def judge_identity(config: JudgeConfig) -> dict[str, Any]:
    """All that can change this judge's verdicts, for the candidate's hash. Loads no model and reads no secret."""
    if config.model in LOCAL_MODELS:
        from eco_eval.judges.local import identity
    else:
        from eco_eval.judges.llm.prompts import identity

    lessons = {
        metric: lesson.model_dump(exclude={"accuracy", "learned_from"}) for metric, lesson in config.learned.items()
    }
    return identity(config) | ({"lessons": lessons} if lessons else {})


KEYLESS_TOLERANCES = {
    "ragas": 0.02,
    "faithfulness": 0.03,
    "answer_relevance": 0.04,
    "correctness": 0.03,
    "context_precision": 0.0,
    "context_recall": 0.0,
}
"""How far the keyless judge's scores differ between equally good systems, by what a metric measures."""
LLM_TOLERANCE = 0.03
KEYLESS_SIGHT = {"faithfulness": 0.2}
"""Where the keyless judge is weak: how far its score falls, as a share of the answers that really became wrong."""


def default_tolerance(judge: str, measure: str) -> float:
    return KEYLESS_TOLERANCES.get(measure, 0.0) if judge in LOCAL_MODELS else LLM_TOLERANCE
