"""Does the answer give what the reference answer gives?"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import msgspec

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case
from eco_eval.judges.base import RIGHT_FROM, FactCheck, JudgeTask
from eco_eval.judges.sentences import split_sentences
from eco_eval.scorers.base import (
    ANSWERED_WRONGLY,
    NOT_RETRIEVED,
    WRONGLY_REFUSED,
    Floors,
    Sample,
    Score,
    caused_by,
)
from eco_eval.scorers.field_scorer import ReadsFields, lacking, misspelling, nobody_expects, shown
from eco_eval.scorers.fields import Fields, as_list, is_refusal
from eco_eval.scorers.labelling import Exhibit, Labelling
from eco_eval.scorers.retrieval import BY_ID

REFUSED = Score(0.0, reason="abstained on an answerable case")


class AnswerScorer(ReadsFields):
    field: str | None = None
    """The output's answer, if it is not `answer`."""

    @cached_property
    def reader(self) -> Fields:
        return self.fields if self.field in (None, "*") else self.fields.model_copy(update={"answer_path": self.field})

    def silence(self, sample: Sample) -> Score | None:
        """The score of an output that gives no answer, whatever its flag says. None if it gives one."""
        fields = self.reader
        answer = fields.answer(sample.output)
        if fields.abstained(sample.output) or is_refusal(answer):
            return REFUSED
        if lookup(sample.output, fields.answer_path) is MISSING:
            return lacking(sample.output, fields.answer_path)
        return None if answer.strip() else REFUSED


_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


class Correctness(AnswerScorer):
    """Scores the cases that have a reference answer, or a list of acceptable ones."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("correctness",)
    names_causes: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    def floors(self, is_quality: bool) -> dict[str, Floors]:
        return {self.id: Floors(gate=0.5, staging=0.5, prod=0.65)}

    def labellings(self) -> list[Labelling]:
        def exhibit(sample: Sample) -> Exhibit:
            fields, case = self.reader, sample.case
            return Exhibit(fields.question(case), fields.answer(sample.output), references=fields.references(case))

        return [Labelling(self.id, "correct", "correctness", self.reader, exhibit, RIGHT_FROM, by_rule=(REFUSED,))]

    def applies(self, case: Case) -> bool:
        return not self.reader.should_abstain(case) and bool(self.reader.references(case))

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        if cases and not any(map(self.applies, cases)):
            raise nobody_expects(self.reader.reference_path, cases)

    def case_faults(self, case: Case) -> Iterator[str]:
        if near := misspelling(case.expected, self.reader.reference_path):
            yield f"has expected.{near}. Did you mean {self.reader.reference_path}?"

    def score(self, sample: Sample) -> Score:
        assert sample.judge is not None
        fields, case = self.reader, sample.case
        question, answer, references = fields.question(case), fields.answer(sample.output), fields.references(case)
        score = self.silence(sample) or self.score_of(sample.judge.correctness(question, answer, references), sample)
        if score.value == 1 or not fields.contexts(sample.output):
            return score
        if not seems_retrieved(fields, sample):
            return caused_by(NOT_RETRIEVED, score)
        return caused_by(WRONGLY_REFUSED if score == REFUSED else ANSWERED_WRONGLY, score)

    def score_of(self, check: FactCheck, sample: Sample) -> Score:
        fields = self.reader
        contexts = [passage.text for passage in fields.contexts(sample.output)]
        check = discount_paste(check, fields.answer(sample.output), fields.references(sample.case), contexts)
        return Score(
            0.0 if _is_wrong(check) else check.value,
            reason=_reason(check),
            details={"facts": msgspec.to_builtins(check.facts)},
        )


def _is_wrong(check: FactCheck) -> bool:
    """Part marks are for part of the facts. A contradiction, a guess or a mere likeness earns none, from any judge."""
    statuses = {fact.status for fact in check.facts}
    return "contradicted" in statuses or (check.value < RIGHT_FROM and (bool(check.flaw) or "found" not in statuses))


def seems_retrieved(fields: Fields, sample: Sample) -> bool:
    """Whether a source that the case names came back, or the contexts hold what the answer lacks of a reference."""
    contexts = fields.contexts(sample.output)
    named = {folded(as_text(each)) for key in BY_ID for each in as_list(sample.case.expected.get(key) or [])}
    if named & {folded(passage.id) for passage in contexts if passage.id}:
        return True
    held = _words(" ".join(passage.text for passage in contexts))
    said = _words(f"{fields.question(sample.case)} {fields.answer(sample.output)}")
    wanted = (part for words in map(_words, fields.references(sample.case)) for part in (words, words - said) if part)
    return any(3 * len(words & held) >= 2 * len(words) for words in wanted)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(folded(text)))


def _reason(check: FactCheck) -> str:
    if check.flaw:
        return check.flaw
    if wrong := next((fact for fact in check.facts if fact.status == "contradicted"), None):
        return f"it contradicts {shown(wrong.text)}: {wrong.reason}".removesuffix(": ")
    missing = [fact for fact in check.facts if fact.status == "missing"]
    if not missing:
        return "" if check.value >= RIGHT_FROM else "it shares too little with the reference"
    lacks = f"it lacks {shown(missing[0].text)}"
    return lacks if len(missing) == 1 else f"{lacks} and {len(missing) - 1} more of {len(check.facts)} facts"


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
