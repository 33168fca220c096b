"""Turns what an answer shares with its reference into a score, using fitted weights."""

import math
from difflib import SequenceMatcher
from importlib.resources import files

import msgspec

from eco_eval.judges.correctness.attempt import AnswerAttempt, weighted_share
from eco_eval.judges.correctness.likeness import RESPELT
from eco_eval.judges.correctness.wording import Word
from eco_eval.providers.local_embedder import LocalEmbedder

SHORT, LONG = 10, 30
"""References of up to `SHORT` words give one answer, and from `LONG` on, an explanation. Between, both count."""
WORDS_EMBEDDED = 6
"""A longer sentence is about too much for its embedding to say whether it holds one phrase."""
ENGLISH_COSINES, MULTILINGUAL_COSINES = (0.6, 0.85), (0.8, 0.97)
"""For each embedding model, the cosines typical of two phrases on one subject, and of two that say the same."""
LOOK_ALIKE = 0.6
RECALL_MATTERS_MORE = 2
"""Saying more than the reference does is a smaller fault than saying less."""


class Coefficients(msgspec.Struct, frozen=True):
    intercept: float
    signs: dict[str, float]
    """For short references: a logistic model of whether people call the answer right."""
    steepness: float
    """For long references: how fast the score rises with the overlap. Two good explanations share few words."""


WEIGHTS = msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=Coefficients)
"""benchmarks/fit_correctness.py writes the file."""


def weigh(attempt: AnswerAttempt, weights: Coefficients) -> float:
    """The score from 0 to 1, before it is lowered for a contradiction or for guessing."""
    if is_complete(attempt):
        return 1.0
    part = explanation_share(attempt)
    as_answer = chance_right(signs(attempt), weights) if part < 1 else 0
    return (1 - part) * as_answer + part * (1 - (1 - overlap(attempt)) ** weights.steepness)


def is_complete(attempt: AnswerAttempt) -> bool:
    return min(attempt.found.values(), default=0) >= RESPELT


def explanation_share(attempt: AnswerAttempt) -> float:
    return min(max((len(attempt.wanted) - SHORT) / (LONG - SHORT), 0), 1)


def overlap(attempt: AnswerAttempt) -> float:
    """An F-score over the words that the question does not have."""
    recall, precision = attempt.recall, attempt.precision
    if not (recall and precision):
        return 0
    return (1 + RECALL_MATTERS_MORE) * recall * precision / (RECALL_MATTERS_MORE * precision + recall)


def chance_right(found: dict[str, float], weights: Coefficients) -> float:
    """Stretched a little about its middle, so that a plain miss scores 0."""
    odds = weights.intercept + sum(weight * found[name] for name, weight in weights.signs.items())
    return min(max(0.5 + 1.2 * (1 / (1 + math.exp(-odds)) - 0.5), 0), 1)


def signs(attempt: AnswerAttempt) -> dict[str, float]:
    """What speaks for and against an answer that has only part of a short reference."""
    wanted, found = attempt.wanted, attempt.found
    given = attempt.closest_sentence(attempt.reference).beyond(attempt.question)
    lost = [word for word in wanted if not found[word.key]]
    added = [word for word in given if attempt.backed.get(word.key) == 0]
    replaced = {word.kind for word in lost} & {word.kind for word in added}
    names = [word for word in wanted if word.kind == "name"]
    meaning, precision = _same_meaning(lost, added, attempt.vocabulary.language), weighted_share(given, attempt.backed)
    return {
        "recall": math.sqrt(attempt.recall + meaning * (1 - attempt.recall)),
        "precision": precision + meaning * (1 - precision),
        "last_word": found[wanted[-1].key] if wanted else 0,
        "names_missing": 1 - weighted_share(names, found) if names else 0,
        "another_name": "name" in replaced,
        "an_opposite": any(kind.startswith("contrast") for kind in replaced),
        "asked_figure_missing": attempt.asks_for_figure and not any(found[word.key] for word in attempt.figures),
    }


def _same_meaning(lost: list[Word], added: list[Word], language: str) -> float:
    """Whether the words that only the answer has mean the same as those that only the reference has.

    Embeddings find other words for the same thing, but cannot tell one name or figure from another.
    """
    if not (lost and added) or len(added) > WORDS_EMBEDDED or any(word.kind != "word" for word in lost):
        return 0
    texts = [" ".join(word.term.text for word in words) for words in (lost, added)]
    # Synonyms seldom look alike. Words that do, and are close in meaning, are opposites: "legal" and "illegal".
    if SequenceMatcher(None, texts[0].lower(), texts[1].lower()).ratio() > LOOK_ALIKE:
        return 0
    wanted, offered = LocalEmbedder(multilingual=language != "en").embed(texts)
    related, same = ENGLISH_COSINES if language == "en" else MULTILINGUAL_COSINES
    return min(max(float(wanted @ offered) - related, 0) / (same - related), 1)
