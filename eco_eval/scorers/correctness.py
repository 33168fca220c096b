"""Does the answer give what the reference answer gives?"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import msgspec

from eco_eval.files.as_read import folded
from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.judges.base import RIGHT_FROM, FactCheck, JudgeTask
from eco_eval.scorers.answer_scorer import REFUSED, AnswerScorer
from eco_eval.scorers.base import Floors, Sample, Score
from eco_eval.scorers.causes import ANSWERED_WRONGLY, NOT_RETRIEVED, WRONGLY_REFUSED, caused_by
from eco_eval.scorers.field_scorer import misspelling, nobody_expects, shown
from eco_eval.scorers.fields import Fields, as_list
from eco_eval.scorers.labelling import Exhibit, Labelling
from eco_eval.scorers.paste import discount_paste
from eco_eval.scorers.retrieval_hit import BY_ID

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
