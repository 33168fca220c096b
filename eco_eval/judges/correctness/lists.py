"""Handles lists: a reference that asks for several things, and an answer that lists several guesses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from eco_eval.judges.base import Fact
from eco_eval.judges.correctness.attempt import AnswerAttempt
from eco_eval.judges.correctness.wording import Word, Wording, read_whole

LONGEST_ITEM = 4
"""A stretch between commas that has more new words than this is a clause, and no item of a list."""
LEAD_IN = 2
"""With more new words than this around it, a list is a detail of the answer and not the answer."""
LONGEST_LIST = 2000
_MARKS = r"(?<!\d),|(?<=\d{3}),(?!\d{3}\b)|,(?!\d| \d{4}\b)|[;\n，、；|]| / |\?"
"""What parts a list. The commas in "1,500" and "May 5, 2020" do not."""


@dataclass
class _Item:
    whole: Wording
    words: list[Word]
    """Those that the question does not have, or all of them if it has them all."""
    joint: str
    """The comma, "and" or "or" before it."""

    @property
    def is_short(self) -> bool:
        return len(self.words) <= LONGEST_ITEM


def listed_facts(attempt: AnswerAttempt) -> list[Fact]:
    """Each item of a reference such as "Visa, Mastercard and PayPal". Nothing, if the reference is no list."""
    conjunction = attempt.vocabulary.conjunction
    if len(attempt.facts) > 1 or not conjunction.search(attempt.reference.text):
        return []
    items = [item for item in _items(attempt.reference.text, attempt) if item.words[0].key in attempt.found]
    if len(items) < 2 or not conjunction.fullmatch(items[-1].joint):
        return []
    # In "written and performed by Ada", the "and" joins no two answers.
    kind = items[-1].words[-1].kind
    listed = list(takewhile(lambda item: item.words[-1].kind == kind and item.is_short, reversed(items)))[::-1]
    if len(listed) < (len(items) if kind == "word" else 2):
        return []
    found = (sum(attempt.found.get(word.key, 0) for word in item.words[-2:]) > 0.5 for item in listed)
    return [Fact(item.whole.text, "found" if has else "missing") for item, has in zip(listed, found, strict=True)]


def is_guessing(attempt: AnswerAttempt, acceptable: Wording) -> bool:
    """Whether a brief reference is only one of several alternatives that the answer offers."""
    vocabulary = attempt.vocabulary
    if not attempt.is_brief or vocabulary.alternative.search(attempt.reference.text):
        return False
    figures = all(word.is_number for word in attempt.wanted)
    only_figures = all(word.is_number for word in attempt.answer.words)
    if figures and only_figures and len(attempt.answer.text.split()) == len(attempt.offered) > len(attempt.wanted) + 1:
        return True
    return _lists_rivals(attempt, acceptable, figures)


def _lists_rivals(attempt: AnswerAttempt, acceptable: Wording, figures: bool) -> bool:
    vocabulary, sentence = attempt.vocabulary, attempt.closest_sentence(attempt.reference)
    # A list may be a sentence, or have a line for each item.
    for text in (sentence, attempt.answer):
        hedged = bool(vocabulary.hedge.search(text.text))
        for options in _options(_items(text.text, attempt), attempt):
            listed = {word.key for item in options for word in item.words}
            said_besides = [word for word in text.beyond(attempt.question) if word.key not in listed]
            if listed.isdisjoint(attempt.found) or len(said_besides) > LEAD_IN * (2 if hedged else 1):
                continue
            rivals = [item for item in options if not all(map(acceptable.holds, item.words))]
            if any(vocabulary.alternative.fullmatch(item.joint) for item in options[1:]):
                # Two names joined by "or" are often two names for one thing, unless the question offered that choice.
                offered = any(all(map(attempt.question.holds, item.words)) for item in rivals)
                enough = 1 if figures or hedged or offered else 2
            elif hedged or len(attempt.question.beyond(text)) == len(attempt.question.keys):
                # Three names may be an address, such as "Lowville, New York, USA".
                enough = max(2 if figures else 3, len(options) - 1)
            elif not said_besides and text is sentence:
                enough = max(4, len(options) - 1)
            else:
                continue
            if len(rivals) >= enough:
                return True
    return False


def _options(items: list[_Item], attempt: AnswerAttempt) -> Iterator[list[_Item]]:
    """Each run of items of the reference's kind, cut loose from the sentence that leads into it and out of it."""
    kinds = {word.kind for word in attempt.wanted}
    longest = len(attempt.wanted) + 1

    def fits(word: Word) -> bool:
        return word.kind in kinds or (word.is_number and any(each.is_number for each in attempt.wanted))

    run: list[_Item] = []
    for item in items:
        if len(item.whole.words) <= longest and item.is_short and all(map(fits, item.whole.words)):
            run.append(item)
            continue
        if run and (head := list(takewhile(fits, item.whole.words[:1]))):
            run.append(replace(item, words=head))
        yield run
        tail = list(takewhile(fits, item.whole.words[: -len(attempt.wanted) - 1 : -1]))
        run = [replace(item, words=tail)] if tail else []
    yield run


def _items(text: str, attempt: AnswerAttempt) -> list[_Item]:
    vocabulary = attempt.vocabulary
    joints = f"({_MARKS}|{vocabulary.alternative.pattern}|{vocabulary.conjunction.pattern})"
    pieces = ["", *re.split(joints, text[:LONGEST_LIST], flags=re.IGNORECASE)]
    read = (
        (joint, read_whole(piece.strip(), vocabulary)) for joint, piece in zip(pieces[::2], pieces[1::2], strict=True)
    )
    return [_Item(item, item.beyond(attempt.question) or item.words, joint) for joint, item in read if item.words]
