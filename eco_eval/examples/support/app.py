"""Answers a question with the help centre's best sentence, and abstains when none is good enough."""

from pathlib import Path
from typing import Any

from retrieval import search

ARTICLES = Path(__file__).with_name("articles.jsonl")
NO_ANSWER = {"en": "Sorry, I don't know.", "es": "Lo siento, no lo sé.", "de": "Das weiß ich leider nicht."}


def answer(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    """The output has the conventional fields, which the scorers and the drift monitors read."""
    serving = context.serving
    hits = search(ARTICLES, inputs["question"], serving["keyword_weight"])[: serving["top_k"]]
    best = hits[0]
    abstained = best.sentence_score < serving["min_confidence"]
    return {
        "answer": NO_ANSWER.get(best.article.language, NO_ANSWER["en"]) if abstained else best.sentence,
        "abstained": abstained,
        "citations": [] if abstained else [{"source": best.article.id, "quote": best.sentence}],
        "contexts": [{"id": hit.article.id, "text": hit.article.text, "score": hit.score} for hit in hits],
        "retrieval_score": best.score,
        "confidence": best.sentence_score,
    }
