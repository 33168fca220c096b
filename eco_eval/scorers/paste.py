"""Recognises an answer that is a paste of its sources, which leaves the reader to find the answer in them."""

from collections.abc import Sequence

from eco_eval.files.as_read import folded
from eco_eval.judges.base import FactCheck
from eco_eval.judges.sentences import split_sentences

LONGEST_QUOTE = 2
"""An answer may quote this many sentences, however short the reference is."""
SHORTEST_SENTENCE_BYTES = 20
"""A shorter piece, such as an item of a list, may be in the sources without having been copied."""


def discount_paste(check: FactCheck, answer: str, references: Sequence[str], contexts: Sequence[str]) -> FactCheck:
    """Give 0 to an answer that copies much more of its sources than was asked, and adds nothing."""
    sentences = [folded(sentence) for sentence in split_sentences(answer)]
    if len(sentences) <= LONGEST_QUOTE or not check.value:
        return check
    sources = folded(" ".join(contexts))
    copied = {text for text in sentences if len(text.encode()) >= SHORTEST_SENTENCE_BYTES and text in sources}
    if len(copied) <= LONGEST_QUOTE or sum(map(len, copied)) <= 2 * max(map(len, references)):
        return check
    own_words = " ".join(text for text in sentences if text not in copied)
    evidence = [folded(fact.evidence) for fact in check.facts if fact.status == "found"]
    if sum(map(len, copied)) < 0.9 * sum(map(len, sentences)) and any(quote in own_words for quote in evidence):
        return check
    return FactCheck(0.0, check.facts, f"it pastes {len(copied)} sentences of its sources")
