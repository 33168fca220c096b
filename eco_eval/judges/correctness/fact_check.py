"""The keyless correctness check, from texts to score."""

import re
from collections.abc import Sequence

from eco_eval.files.as_read import bare, folded
from eco_eval.judges.base import RIGHT_FROM, SPOILED, Fact, FactCheck, share_found
from eco_eval.judges.correctness.attempt import AnswerAttempt, weighted_share
from eco_eval.judges.correctness.contradictions import contradiction
from eco_eval.judges.correctness.lists import is_guessing, listed_facts
from eco_eval.judges.correctness.vocabulary import Vocabulary, vocabulary
from eco_eval.judges.correctness.weighing import WEIGHTS, Coefficients, explanation_share, weigh
from eco_eval.judges.correctness.wording import Wording, joined, read_whole
from eco_eval.judges.reading.languages import answer_language

FACT_FOUND = 0.4
"""A sentence of a long reference is shown as found when the answer has this share of its words."""
STANCE_ALONE = 0.75
"""The score for a right yes or no that leaves out the rest of a short reference."""
REPEATS = 0.8
"""A text with this share of the question's words repeats the question."""
BURIED_FROM, BURIED_BY = 40, 100
"""An answer with this many words more than the reference loses its score, unless it opens with what was asked."""
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w.-]+\w|(?<=://)[\w./-]+\w")
"""An e-mail or web address is right only as a whole."""


def check_facts(question: str, answer: str, references: Sequence[str], weights: Coefficients = WEIGHTS) -> FactCheck:
    """The best that the answer does against any of the references."""
    words = vocabulary(answer_language(question, answer, []))
    acceptable = joined([read_whole(reference, words) for reference in references])
    checks = []
    for reference in references:
        checks.append(check := _check(question, answer, reference, acceptable, words, weights))
        check.value = round(check.value, 3)
        if check.value == 1:
            break
    return max(checks, key=lambda check: check.value)


def _check(
    question: str, answer: str, reference: str, acceptable: Wording, words: Vocabulary, weights: Coefficients
) -> FactCheck:
    if _plain(answer) == _plain(reference):
        return FactCheck(1, [Fact(reference, "found", answer)])
    (says_yes, details), (should_say_yes, wanted_details) = words.stance(answer), words.stance(reference)
    attempt = AnswerAttempt(question, details, wanted_details, words)
    # The reference may say no more than yes or no, in a word or as "Gift cards never expire."
    only_stance = not attempt.reference.beyond(attempt.question)
    if only_stance and should_say_yes is None and not words.lexicon.asks.search(question):
        should_say_yes = _implied_stance(attempt.reference, attempt)
    if should_say_yes is not None:
        if only_stance and says_yes is None:
            says_yes = _implied_stance(attempt.closest_sentence(attempt.question), attempt)
        if says_yes not in (None, should_say_yes):
            return _verdict(0, Fact(reference, "contradicted", answer, "yes and no are the wrong way round"))
        if only_stance:
            return _verdict(0, Fact(reference, "missing")) if says_yes is None else _found(reference, answer)
    if not attempt.reference.words:
        # The reference has only words that are usually left out, as "The Who" and "A" have.
        holds = re.search(rf"(?<!\w){re.escape(reference.strip(' .'))}(?!\w)(?! [a-z])", answer)
        return _found(reference, answer) if holds else _verdict(0, Fact(reference, "missing"))
    agrees = says_yes is not None and says_yes == should_say_yes
    if not agrees and _only_echoes(attempt):
        return FactCheck(0, [Fact(reference, "missing")], "it only repeats the question")
    value = weigh(attempt, weights)
    if agrees:
        value = max(value, STANCE_ALONE * (1 - explanation_share(attempt)))
    return _with_faults(attempt, value, acceptable)


def _with_faults(attempt: AnswerAttempt, value: float, acceptable: Wording) -> FactCheck:
    """Lowers the score for what overlap cannot see."""
    facts = [_fact(attempt, fact, value) for fact in attempt.facts]
    if any(fact.status == "contradicted" for fact in facts):
        return FactCheck(value * SPOILED, facts)
    if explanation_share(attempt) == 1 or value < SPOILED:
        return FactCheck(value, facts)
    addresses = _ADDRESS.findall(attempt.reference.text) if attempt.is_brief else []
    if lacking := [each for each in addresses if folded(each) not in folded(attempt.answer.text)]:
        return FactCheck(value * SPOILED, [Fact(each, "missing") for each in lacking])
    if attempt.asks_for_figure and not any(word.is_number for word in attempt.offered) and value < 1:
        return FactCheck(value * SPOILED, [Fact(attempt.reference.text, "missing")], "it gives no figure")
    if (items := listed_facts(attempt)) and share_found(items) < 1:
        return FactCheck(min(value, share_found(items)), items)
    if is_guessing(attempt, acceptable):
        return FactCheck(value * SPOILED, facts, "it lists guesses")
    surplus = len(attempt.answer.words) - len(attempt.reference.words)
    if surplus > BURIED_FROM and attempt.closest_sentence(attempt.reference) is not attempt.sentences[0]:
        burial = min((surplus - BURIED_FROM) / (BURIED_BY - BURIED_FROM), 1)
        return FactCheck(value * (1 - burial * (1 - SPOILED)), facts, "what was asked is buried in other text")
    return FactCheck(value, facts)


def _fact(attempt: AnswerAttempt, fact: Wording, value: float) -> Fact:
    sentence = attempt.closest_sentence(fact)
    if reason := contradiction(attempt, fact, sentence):
        return Fact(fact.text, "contradicted", sentence.text, reason)
    wanted = [word for word in fact.words if word.key in attempt.found]
    if len(attempt.facts) == 1:
        found = value >= RIGHT_FROM
    else:
        found = not wanted or weighted_share(wanted, attempt.found) >= FACT_FOUND
    return Fact(fact.text, "found", sentence.text) if found else Fact(fact.text, "missing")


def _implied_stance(sentence: Wording, attempt: AnswerAttempt) -> bool | None:
    """A sentence that repeats the question as a statement says yes, and one that negates it says no."""
    asked = attempt.question
    repeated = 1 - len(asked.beyond(sentence)) / len(asked.keys) if asked.keys else 0
    if sentence.text.endswith(("?", "？")) or _plain(sentence.text) == _plain(asked.text):
        return None
    if sentence.denies:
        return False if 2 * repeated >= 1 else None
    return True if repeated >= REPEATS else None


def _only_echoes(attempt: AnswerAttempt) -> bool:
    """Whether the answer has the reference's words only because the question has them, and it repeats the question."""
    asked, said = ([word.key for word in text.words] for text in (attempt.question, attempt.answer))
    if not asked or len(attempt.question.beyond(attempt.answer)) > (1 - REPEATS) * len(asked):
        return False
    if said == asked or attempt.reference.beyond(attempt.question):
        return said == asked
    offers_a_choice = attempt.vocabulary.alternative.search(attempt.question.text)
    return not offers_a_choice and all(said.count(key) <= asked.count(key) for key in attempt.found)


def _found(reference: str, answer: str) -> FactCheck:
    return _verdict(1, Fact(reference, "found", answer))


def _verdict(value: float, fact: Fact) -> FactCheck:
    return FactCheck(value, [fact])


def _plain(text: str) -> str:
    return bare(text).strip("¿? ")
