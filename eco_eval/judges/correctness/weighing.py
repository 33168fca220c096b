"""Turns what an answer shares with its reference into a score. All that is fitted is here."""

import math
from importlib.resources import files

import msgspec

from eco_eval.judges.correctness.attempt import Attempt, weighted_share
from eco_eval.judges.correctness.likeness import RELATED
from eco_eval.judges.correctness.wording import Word
from eco_eval.providers.local_embedder import LocalEmbedder

SHORT, LONG = 10, 30
"""References of up to `SHORT` words give one answer, and from `LONG` on, an explanation. Between, both count."""
WORDS_EMBEDDED = 6
"""A longer sentence is about too much for its embedding to say whether it holds one phrase."""
RELATED_MEANING, SAME_MEANING = 0.6, 0.85
"""The cosines that are typical of two phrases on one subject, and of two that say the same."""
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


def weigh(attempt: Attempt, weights: Coefficients) -> float:
    """From 0 to 1, before any contradiction or guessing is held against the answer."""
    if is_complete(attempt):
        return 1.0
    part = explanation_share(attempt)
    as_answer = chance_right(signs(attempt), weights) if part < 1 else 0
    return (1 - part) * as_answer + part * (1 - (1 - overlap(attempt)) ** weights.steepness)


def is_complete(attempt: Attempt) -> bool:
    return min(attempt.found.values(), default=0) >= RELATED


def explanation_share(attempt: Attempt) -> float:
    return min(max((len(attempt.wanted) - SHORT) / (LONG - SHORT), 0), 1)


def overlap(attempt: Attempt) -> float:
    """An F-score over the words that the question does not have."""
    recall, precision = attempt.recall, attempt.precision
    if not (recall and precision):
        return 0
    return (1 + RECALL_MATTERS_MORE) * recall * precision / (RECALL_MATTERS_MORE * precision + recall)


def chance_right(found: dict[str, float], weights: Coefficients) -> float:
    """Stretched a little about its middle, so that a plain miss scores 0."""
    odds = weights.intercept + sum(weight * found[name] for name, weight in weights.signs.items())
    return min(max(0.5 + 1.2 * (1 / (1 + math.exp(-odds)) - 0.5), 0), 1)


def signs(attempt: Attempt) -> dict[str, float]:
    """What speaks for and against an answer that has only part of a short reference."""
    wanted, found = attempt.wanted, attempt.found
    names = [word for word in wanted if word.kind == "name"]
    figures = attempt.figures
    phrases: dict[tuple[int, int], list[Word]] = {}
    for word in wanted:
        phrases.setdefault((word.term.clause, word.term.phrase), []).append(word)
    figures_missing = 1 - weighted_share(figures, found) if figures else 0
    meaning = _same_meaning(attempt)
    return {
        "recall": attempt.recall + meaning * (1 - attempt.recall),
        "precision": attempt.precision + meaning * (1 - attempt.precision),
        "first_phrase": weighted_share(next(iter(phrases.values()), []), found),
        "last_word": found[wanted[-1].key] if wanted else 0,
        "names_missing": 1 - weighted_share(names, found) if names else 0,
        "figures_missing": figures_missing,
        "asked_figure_given": attempt.asks_for_figure and figures_missing == 0,
        "asked_figure_missing": attempt.asks_for_figure and figures_missing == 1,
    }


def _same_meaning(attempt: Attempt) -> float:
    """Whether the words that only the answer has mean those that only the reference has.

    Embeddings find other words for the same thing, but cannot tell one name or figure from another.
    """
    lost = [word for word in attempt.wanted if not attempt.found[word.key]]
    added = [word for word in attempt.closest_sentence(attempt.reference).words if attempt.backed.get(word.key) == 0]
    if not (lost and added) or len(added) > WORDS_EMBEDDED or any(word.kind != "word" for word in lost):
        return 0
    texts = [" ".join(word.term.text for word in words) for words in (lost, added)]
    wanted, offered = LocalEmbedder(multilingual=attempt.vocabulary.language != "en").embed(texts)
    return min(max(float(wanted @ offered) - RELATED_MEANING, 0) / (SAME_MEANING - RELATED_MEANING), 1)
