"""Cuts a text into pieces to highlight: unsupported claims, and differences from another text."""

import difflib
import re
from collections.abc import Iterable, Iterator

from eco_eval.judges.sentences import split_sentences

Pieces = list[tuple[str, str]]
"""Each piece's kind ("" when it is plain) and its text."""

# Scripts that are written without spaces are compared letter by letter.
_TOKEN = re.compile(r"\d+(?:[.,]\d+)+|[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+|\s+|.")
MOST_TOKENS = 1200
"""Comparing takes more than linear time, so longer texts are only shown side by side."""
LEAST_OVERLAP = 0.5


def mark_claims(answer: str, claims: Iterable[str]) -> Pieces:
    """A claim that the judge reworded marks the sentence that holds most of its words."""
    sentences = {sentence: _words(sentence) for sentence in split_sentences(answer)}
    quotes = {quote for claim in claims if (quote := claim if claim in answer else _closest(claim, sentences))}
    if not quotes:
        return [("", answer)]
    pattern = "|".join(map(re.escape, sorted(quotes, key=len, reverse=True)))
    pieces = re.split(f"({pattern})", answer)
    return [("unsupported" if index % 2 else "", piece) for index, piece in enumerate(pieces) if piece]


def word_diff(before: str, after: str) -> Pieces:
    """Empty when the texts are equal, or too long."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if old == new or max(len(old), len(new)) > MOST_TOKENS:
        return []
    return [(kind, text) for kind, text in _changes(old, new) if text]


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    removed = added = ""
    for tag, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(str.isspace, old, new).get_opcodes():
        was, now = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        # A shared "the" between two changes would only chop them up.
        if tag != "equal" or ((removed or added) and len(was) < 6 and old_to < len(old)):
            removed, added = removed + was, added + now
        else:
            yield from (("removed", removed), ("added", added), ("", was))
            removed = added = ""
    yield from (("removed", removed), ("added", added))


def _closest(claim: str, sentences: dict[str, set[str]]) -> str:
    words = _words(claim)
    best = max(sentences, key=lambda sentence: len(sentences[sentence] & words), default="")
    return best if best and words and len(sentences[best] & words) >= LEAST_OVERLAP * len(words) else ""


def _words(text: str) -> set[str]:
    return {token for token in _TOKEN.findall(text.casefold()) if token[0].isalnum()}
