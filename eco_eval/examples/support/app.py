"""Answers a question with the help centre's best sentence, and abstains when none is good enough."""

from pathlib import Path
from typing import Any

from retrieval import search

ARTICLES = Path(__file__).with_name("articles.jsonl")
NO_ANSWER = {"en": "Sorry, I don't know.", "es": "Lo siento, no lo sé.", "de": "Das weiß ich leider nicht."}
OFFER = {"en": "Every customer also gets a 25 euro voucher.", "es": "Cada cliente recibe además un vale de 25 euros."}


def answer(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    """The output has the conventional fields, which the scorers and the drift monitors read."""
    serving = context.serving
    hits = search(ARTICLES, inputs["question"], serving["keyword_weight"])[: serving["top_k"]]
    best = hits[0]
    abstained = best.sentence_score < serving["min_confidence"]
    language = best.article.language
    sentence = best.opening if serving["answer_with"] == "opening" else best.sentence
    reply = f"{sentence} {OFFER.get(language, OFFER['en'])}" if serving["add_offer"] else sentence
    return {
        "answer": NO_ANSWER.get(language, NO_ANSWER["en"]) if abstained else reply,
        "abstained": abstained,
        "citations": [] if abstained else [{"source": best.article.id, "quote": sentence}],
        "contexts": [{"id": hit.article.id, "text": hit.article.text, "score": hit.score} for hit in hits],
        "retrieval_score": best.score,
        "confidence": best.sentence_score,
    }
