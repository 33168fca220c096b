"""Compares an answer with a reference answer."""

import math
import re
from difflib import SequenceMatcher
from statistics import fmean, harmonic_mean
from typing import NamedTuple

from eco_eval.judges.base import Fact, FactCheck, share_found
from eco_eval.judges.local.support import DENIAL, FRAGMENT, WEIGHTS, log_odds
from eco_eval.judges.local.words import Sentence, Source, Word, prose, read, read_sentences, share, spelt_like, weight
from eco_eval.providers.entailment import Entailment, EntailmentModel

READ_WHOLE = 300
"""Of a longer answer, the model reads the first sentence and those that bear on the reference."""
SETTLED = 0.95
"""When the answer holds every word of the reference and the small model is this sure, the large one is not asked."""
RESTATES = 0.7
MOST_COMPARED = 60
REFERENCES_READ, FACTS_READ = 3, 20
ONE_FACT = 3
"""Several sentences are one fact if their new words weigh no more than this, as in "No. It closes early."."""
BRIEF = 35
"""A reference of more words than this is an explanation."""
BURIED_BY = 600
FOUND = 0.2
"""A sentence of a long reference is shown as found when it and the answer have this share of words in common."""
NEARLY_SAME, SURE, STEEPNESS = 0.6, 0.9, 3.5
_ASKS_FIGURE = re.compile(r"(?i)\bhow (?:many|much|long|old|far|often)\b|^when\b|\bwhat year\b")
Models = tuple[EntailmentModel, EntailmentModel]
"""A quick one, and a thorough one."""


class Attempt(NamedTuple):
    """Words of the question count on neither side, because repeating them shows no knowledge."""

    question: Sentence
    reference: Sentence
    answer: Sentence
    source: Source
    """The answer's sentences."""
    language: str

    @classmethod
    def of(cls, question: str, answer: str, reference: str, language: str) -> "Attempt":
        asked, wanted = read(question[-500:], language), read(reference, language)
        source = Source([spelt_like(each, wanted.plain, asked, language) for each in read_sentences(answer, language)])
        return cls(asked, wanted, read(prose(source.sentences), language), source, language)

    @property
    def is_copy(self) -> bool:
        return self.answer.plain.casefold().strip(".。") == self.reference.plain.casefold().strip(".。")

    @property
    def wanted(self) -> list[Word]:
        return self.reference.beyond(self.question) or self.reference.words

    @property
    def recall(self) -> float:
        return share(self.wanted, self.answer.keys)

    @property
    def passage(self) -> list[Sentence]:
        sentences = self.source.sentences
        if len(self.answer.plain) <= READ_WHOLE:
            return sentences
        bearing = self.source.premise(self.wanted) if self.recall else sentences[-1:]
        return [sentences[0], *(each for each in bearing if each is not sentences[0])]

    def pair(self, said: Sentence) -> tuple[str, str]:
        """The answer and the reference, each after the question, unless both restate it."""
        asked = self.question
        if all(share(asked.telling, each.keys) > RESTATES for each in (said, self.reference)):
            return said.plain, self.reference.plain
        opening = asked.plain + "?" * asked.plain[-1:].isalnum()
        return f"{opening} {said.plain}", f"{opening} {self.reference.plain}"


def check_facts(
    question: str, answer: str, references: tuple[str, ...], language: str, models: Models, cut_off: float
) -> FactCheck:
    """The best that the answer does against the references that it shares most with."""
    attempts = [Attempt.of(question, answer, reference, language) for reference in references]
    attempts.sort(key=lambda attempt: (not attempt.is_copy, -attempt.recall))
    acceptable, checks = read(" ".join(references), language), []
    for attempt in attempts[:REFERENCES_READ]:
        checks.append(check := _check(attempt, answer, acceptable, models, cut_off))
        if check.value == 1:
            return check
    return max(checks, key=lambda check: (check.value, check.confidence))


def _check(attempt: Attempt, answer: str, acceptable: Sentence, models: Models, cut_off: float) -> FactCheck:
    question, reference, said = attempt.question, attempt.reference, attempt.answer
    if attempt.is_copy:
        return FactCheck(1, [Fact(reference.text, "found", answer)], confidence=1)
    missing = [Fact(reference.text, "missing")]
    if not said.beyond(question) and (said.keys == question.keys or said.plain.endswith("?") or not said.words):
        return FactCheck(0, missing, "it only repeats the question" if said.words else "", confidence=0)
    facts = read_sentences(reference.text, attempt.language)
    if len(reference.words) > BRIEF or (len(facts) > 1 and weight(attempt.wanted) > ONE_FACT):
        return _coverage(attempt, facts, models, cut_off)
    if lists_guesses(answer, question, reference, acceptable, attempt.language):
        return FactCheck(0, missing, "it lists guesses", confidence=0)
    if _is_buried(attempt):
        return FactCheck(0, missing, "what was asked is buried in other text", confidence=0)
    signs = short_signs(attempt, models)
    items = listed_items(reference, attempt.language) if signs["entailed"] < 0 > signs["contradicted"] else []
    listed = [Fact(each.text, "found" if share(each.telling, said.keys) else "missing") for each in items]
    if listed and 0 < share_found(listed) < 1:
        return FactCheck(round(share_found(listed), 3), listed, confidence=0)
    fact, chance = _one_fact(attempt, signs, cut_off)
    return FactCheck(float(fact.status == "found"), [fact], confidence=chance)


def _is_buried(attempt: Attempt) -> bool:
    """An answer gives its result near its start or its end. Pages of text may hold any answer somewhere."""
    text = attempt.answer.plain
    ends = read(f"{text[:BURIED_BY]} {text[-BURIED_BY:]}", attempt.language)
    return len(text) > 2 * BURIED_BY and share(attempt.wanted, ends.keys) < attempt.recall / 2


def _coverage(attempt: Attempt, facts: list[Sentence], models: Models, cut_off: float) -> FactCheck:
    """Part marks for part of the facts. Over a long reference, a model was found to add nothing to shared words."""
    sizes = [weight(fact.beyond(attempt.question)) + 0.1 for fact in facts]
    is_brief = len(attempt.reference.words) <= BRIEF
    # A brief reference opens with the answer, and goes on to explain it.
    opening = _opening(attempt._replace(reference=facts[0]), models) if is_brief else None
    readers = [models[1]] * FACTS_READ + [None] * len(facts)
    rest = [_credit(attempt, *each, is_brief) for each in zip(facts[bool(opening) :], readers, strict=False)]
    verdicts, credits = map(list, zip(*([opening, *rest] if opening else rest), strict=True))
    if any(fact.status == "contradicted" for fact in verdicts):
        return FactCheck(0, verdicts, confidence=0)
    recall = fmean(credits, [max(sizes[0], sum(sizes[1:])), *sizes[1:]] if opening else sizes)
    precision = share(attempt.answer.beyond(attempt.question), attempt.reference.keys)
    # Two good explanations share few words, so an answer needs only some of a long reference's.
    overlap = 1 - (1 - harmonic_mean([recall, precision])) ** STEEPNESS
    covered = round(recall if is_brief else max(recall, overlap), 3)
    # The scale is stretched about a learned cut-off, so that an answer is still right from one half up.
    value = 0.5 + 0.5 * (covered - cut_off) / (1 - cut_off if covered > cut_off else cut_off)
    return FactCheck(round(value, 3), verdicts, confidence=covered)


def _opening(attempt: Attempt, models: Models) -> tuple[Fact, float]:
    fact, _ = _one_fact(attempt, short_signs(attempt, models), 0.5)
    return fact, fact.status == "found"


def _one_fact(attempt: Attempt, signs: dict[str, float], cut_off: float) -> tuple[Fact, float]:
    chance, text = round(WEIGHTS.correctness.chance(signs), 4), attempt.reference.text
    evidence = max(attempt.passage, key=lambda each: share(attempt.wanted, each.keys)).text
    # The models take some figures for others that look like them, as 120,000 for 12,000.
    if signs["other_figure"] and signs["lost_figures"] == 1 and len(attempt.wanted) <= FRAGMENT:
        return Fact(text, "contradicted", evidence, f"it says {evidence}"), 0
    # A sentence on the same subject shares some words with the reference, and the model does not object to it either.
    # The multilingual model even takes such a sentence for the answer, so outside English the words must agree.
    is_english, says_more = attempt.language == "en", signs["part"] <= 0 and signs["answer_size"] > 1
    is_beside = says_more and signs["loose_recall"] < (0.4 if is_english else 0.75)
    is_doubted = signs["entailed"] < log_odds(1 - SURE)
    if (is_beside and not is_english) or (is_doubted and (is_beside or signs["lost_asked_figure"] == 1)):
        chance = 0
    if chance >= cut_off:
        return Fact(text, "found", evidence), chance
    is_denied = signs["contradicted"] > log_odds(SURE)
    return Fact(text, "contradicted", evidence, f"it says {evidence}") if is_denied else Fact(text, "missing"), chance


def _credit(attempt: Attempt, fact: Sentence, model: EntailmentModel | None, is_brief: bool) -> tuple[Fact, float]:
    """How much of one of several facts the answer gives."""
    news, premise = fact.beyond(attempt.question) or fact.words, attempt.source.premise(fact.words)
    closest = max(premise, key=lambda each: share(fact.words, each.keys))
    # Two sentences that are not nearly the same are often misread as a contradiction.
    shared = share(news, closest.keys), share(closest.beyond(attempt.question), fact.keys)
    is_edit = min(shared) >= NEARLY_SAME
    if model and is_edit and closest.plain != fact.plain and model.read(closest.plain, fact.plain).contradicted > SURE:
        return Fact(fact.text, "contradicted", closest.text, f"it says {closest.text}"), 0
    credit = share(news, attempt.answer.keys)
    if model and is_brief and credit < 1 and model.read(prose(premise), fact.plain).entailed > 0.5:
        credit = 1
    return Fact(fact.text, "found", closest.text) if max(credit, *shared) >= FOUND else Fact(
        fact.text, "missing"
    ), credit


def short_signs(attempt: Attempt, models: Models) -> dict[str, float]:
    """What speaks for and against an answer whose reference is one fact."""
    question, reference, wanted = attempt.question, attempt.reference, attempt.wanted
    said = read(prose(attempt.passage), attempt.language)
    pair, quick, thorough = attempt.pair(said), *models
    forward = quick.read(*pair) if attempt.recall == 1 else None
    if not forward or forward.entailed < SETTLED:
        forward = thorough.read(*pair)
    # An answer may leave out a part of the reference that was not asked for. The reference then entails it.
    may_be_part = forward.entailed < 0.9 and forward.contradicted < 0.5 and len(said.words) <= len(reference.words) + 3
    backward = thorough.read(*pair[::-1]) if may_be_part else Entailment(0.5, 0)
    lost, added = [word for word in wanted if word.key not in said.keys], said.beyond(question, reference)
    alike = {word.key for word in lost if _is_misspelt(word, added)}
    lost_figures = sum(word.is_figure for word in lost) / max(sum(word.is_figure for word in wanted), 1)
    lost_names = share(wanted, {word.key for word in lost if word.text[0].isupper()} - alike)
    return {
        "entailed": log_odds(forward.entailed),
        "contradicted": log_odds(forward.contradicted),
        "part": log_odds(backward.entailed),
        "recall": share(wanted, said.keys),
        "loose_recall": share(wanted, said.keys | alike),
        "complete": not lost,
        "last_word": any(word.key in said.keys | alike for word in wanted[-1:]),
        "precision": share(said.beyond(question), reference.keys),
        "on_subject": share(question.telling, said.keys),
        "given": math.log1p(weight(word for word in wanted if word.key in said.keys)),
        "lost_figures": lost_figures,
        "other_figure": bool(lost_figures) and any(word.is_figure for word in added),
        "lost_names": lost_names,
        "other_name": bool(lost_names) and any(word.text[0].isupper() and word.weight > 0.5 for word in added),
        "lost_asked_figure": lost_figures * bool(_ASKS_FIGURE.search(question.plain)),
        "denial": bool(DENIAL.search(said.plain)) != bool(DENIAL.search(reference.plain)),
        "reference_size": math.log1p(weight(wanted)),
        "answer_size": math.log1p(weight(added)),
    }


def _is_misspelt(word: Word, others: list[Word]) -> bool:
    spellings = (other.text.casefold()[:30] for other in others[:MOST_COMPARED])
    own = word.text.casefold()[:30]
    return (
        len(own) > 4
        and not word.is_figure
        and any(SequenceMatcher(None, own, each).ratio() >= 0.8 for each in spellings)
    )


LONGEST_LIST = 2000
BESIDE_ITEM, LEAD_IN, TABLE_CELL = 2, 4, 8
"""How many more words than the reference an item may have: in a list, at its start, and in a table."""
_MARKS = r"(?<!\d),|,(?!\d)|[;|\n，、；]| / |(?<=\d) (?=\d{4}\b)"
_JOINTS = re.compile(rf"({_MARKS}| (?:and|or|&) )")
# In other languages, any short word between two names or figures may be an "and" or an "or".
_FOREIGN_JOINTS = re.compile(rf"({_MARKS}| [a-z]{{1,4}} (?=[A-Z\d]\w*\W*$)|或者?)")


def lists_guesses(answer: str, question: Sentence, reference: Sentence, acceptable: Sentence, language: str) -> bool:
    """Whether the answer is little but a list, with several items of the reference's kind that no reference has."""
    pieces = (_JOINTS if language == "en" else _FOREIGN_JOINTS).split(answer[:LONGEST_LIST])
    joints = [joint.strip() for joint in pieces[1::2]]
    cells = [cell for piece in pieces[::2] if (cell := read(piece, language)).words]
    wanted = [
        word for word in reference.beyond(question) if word.weight > 0.1 or word.text.isupper()
    ] or reference.words
    has_figure, is_name = any(word.is_figure for word in wanted), all(word.text[0].isupper() for word in wanted)
    is_table = joints.count("|") + joints.count(";") >= 3

    def is_item(cell: Sentence) -> bool:
        room = TABLE_CELL if is_table else LEAD_IN if cell is cells[0] else BESIDE_ITEM
        return len(cell.beyond(question)) <= min(len(wanted), LEAD_IN) + room

    def is_rival(cell: Sentence) -> bool:
        new = [word for word in cell.beyond(question, acceptable) if word.weight > 0.1]
        if is_table or (has_figure and new):
            return any(is_table or word.is_figure for word in new)
        return cell.keys.isdisjoint(word.key for word in reference.telling) and any(
            word.text[0].isupper() or not is_name for word in new
        )

    sought = {word.key for word in wanted if word.is_figure or not has_figure}
    others = [cell for cell in cells if not sought <= cell.keys]
    if len(others) == len(cells) or not all(map(is_item, cells)):
        return False
    # With commas alone, three names may be one address, such as "Lowville, New York, USA".
    enough = (
        1 if "or" in joints and (has_figure or is_name) else 2 if has_figure or any(map(str.isalpha, joints)) else 3
    )
    return sum(map(is_rival, others)) >= enough


def listed_items(reference: Sentence, language: str) -> list[Sentence]:
    """The items of a reference such as "Visa, Mastercard and PayPal". Nothing, if it is no such list."""
    pieces = _JOINTS.split(reference.text)
    items = [item for piece in pieces[::2] if (item := read(piece.strip(), language)).telling]
    return items if " and " in pieces[-2:] and all(len(item.words) <= LEAD_IN for item in items) else []
