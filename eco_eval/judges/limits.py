"""What each judge has been measured not to see. `benchmarks/model_changes.py` prints these figures."""

from eco_eval.judges import LOCAL_MODELS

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
