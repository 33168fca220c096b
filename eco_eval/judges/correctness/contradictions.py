"""Finds where an answer contradicts the reference, with another figure or name, an opposite, or a negation."""

from collections.abc import Iterator

from eco_eval.judges.correctness.attempt import BRIEF, AnswerAttempt
from eco_eval.judges.correctness.wording import Word, Wording

RESTATED = 0.8
"""A sentence that holds this share of a longer fact's words says that fact again, and can be compared in detail."""


def contradiction(attempt: AnswerAttempt, fact: Wording, sentence: Wording) -> str:
    """How the sentence contradicts the fact, or nothing if it does not."""
    brief, restated = attempt.is_brief, _restates(sentence, fact)
    # A short answer such as "14 days" has little of a long fact, but may have little else.
    fragment = len(attempt.sentences) == 1 and len(attempt.offered) <= BRIEF
    if not (brief or restated or fragment):
        return ""
    copied = restated and _restates(fact, sentence)
    for wanted, given in _rivals(attempt, fact, sentence, copied):
        if _takes_its_place(wanted, given, fact, sentence, loosely=brief or fragment):
            return f"it says {given.term.text} where the reference says {wanted.term.text}"
    if (brief or copied) and not attempt.question.denies:
        # In other words than the fact's, a "not" may well bear on something else that the question named.
        if _denies(sentence, fact) and (
            copied or any(w.term.denied and w.key in attempt.found for w in sentence.words)
        ):
            return "it denies what the reference says"
        if _denies(fact, sentence):
            return "it says what the reference denies"
    return ""


def _restates(text: Wording, other: Wording) -> bool:
    """One word is allowed for, as it may be the one that was changed."""
    return sum(map(text.holds, other.words)) >= max(2, RESTATED * (len(other.words) - 1))


def _rivals(attempt: AnswerAttempt, fact: Wording, sentence: Wording, copied: bool) -> Iterator[tuple[Word, Word]]:
    """Words of one kind, of which one is only in the reference and the other only in the answer."""
    lost = [word for word in fact.words if word.kind != "word" and attempt.found.get(word.key) == 0]
    added = [word for word in sentence.words if attempt.backed.get(word.key) == 0]
    if copied and len(attempt.facts) > 1:
        # A long text may well have both words somewhere else.
        lost += [word for word in fact.beyond(sentence) if word.kind not in ("word", "name")]
        added += sentence.beyond(fact)
    for wanted in lost:
        for given in added:
            bare_numbers = wanted.is_number and given.is_number and "number" in (wanted.kind, given.kind)
            alike = wanted.kind == given.kind or bare_numbers
            if alike and not (wanted.is_number and (wanted.term.vague or given.term.vague)):
                yield wanted, given


def _takes_its_place(wanted: Word, given: Word, fact: Wording, sentence: Wording, loosely: bool) -> bool:
    if wanted.is_number and wanted.kind == given.kind != "number" and loosely:
        return True
    (before, after), (given_before, given_after) = _neighbours(wanted, fact), _neighbours(given, sentence)
    same_before, same_after = _same(before, given_before), _same(after, given_after)
    same_slot = (same_before or before is given_before) and (same_after or after is given_after)
    if (wanted.kind == "year") != (given.kind == "year"):
        return same_slot
    if wanted.kind != "name":
        beside = same_before or same_after or _same(before, given_after) or _same(after, given_before)
        return beside or (loosely and wanted.is_number and len(sentence.words) == 1)
    # Another word of the same name, as in "John Smith" and "Will Smith", or the same slot in a copied sentence.
    same_name = (same_before and _joins(before, wanted)) or (same_after and _joins(after, wanted))
    return (loosely and same_name) or (same_slot and len(fact.words) > 2)


def _neighbours(word: Word, text: Wording) -> tuple[Word | None, Word | None]:

    padded: list[Word | None] = [None, *text.words, None]
    place = next(index for index, each in enumerate(padded) if each is word)
    return padded[place - 1], padded[place + 1]


def _same(word: Word | None, other: Word | None) -> bool:
    return word is not None and other is not None and word.key == other.key


def _joins(word: Word | None, other: Word) -> bool:
    return word is not None and word.kind == "name" and word.term.phrase == other.term.phrase


def _denies(text: Wording, other: Wording) -> bool:
    """Whether the text negates words that the other has, and never affirms them, while the other negates nothing."""
    denied = {word.key for word in text.words if word.term.denied and other.holds(word)}
    affirmed = {word.key for word in text.words if not word.term.negated}
    shared = [word for word in text.words if other.holds(word)]
    mostly = 2 * sum(word.term.negated for word in shared) >= len(shared) or len(shared) >= len(text.words) - 1
    return bool(denied - affirmed) and mostly and not other.denies
