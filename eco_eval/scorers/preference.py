"""Is the answer better than the baseline's answer to the same case?"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import PrivateAttr

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case, TurnCase
from eco_eval.judges.base import TIE, Comparer, JudgeTask
from eco_eval.scorers.base import Sample, Score
from eco_eval.scorers.details import LONGER, LOST, WON, with_cells
from eco_eval.scorers.field_scorer import lacking
from eco_eval.scorers.labelling import Exhibit, Labelling
from eco_eval.scorers.rubric import Rubric

NO_OPPONENT = Score(reason="there is no baseline's output to compare it with")
IDENTICAL = Score(TIE, reason="the baseline's answer is the same")


class Opponent(NamedTuple):
    """The system that answers are compared with."""

    id: str
    outputs: Callable[[Case], Sequence[dict[str, Any] | None]]
    """Its output in each replicate, or None for a failed call. There are none if it was not asked this case."""


class Preference(Rubric):
    """An LLM judge compares the two answers in both orders: 1 for a win, 0 for a loss, and otherwise 0.5."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("preference",)
    needs_opponent: ClassVar[bool] = True
    _opponent: Opponent | None = PrivateAttr(None)

    def against(self, opponent: Opponent) -> Self:
        scorer = self.model_copy()
        scorer._opponent = opponent
        return scorer

    @property
    def opponent_id(self) -> str | None:
        return self._opponent.id if self._opponent else None

    def identity(self, folder: Any) -> Any:
        return [super().identity(folder), self.opponent_id]

    def labellings(self) -> list[Labelling]:
        """People label its pairs at a desk of their own."""
        return []

    def applies(self, case: Case) -> bool:
        return not isinstance(case, TurnCase) and super().applies(case)

    def miss(self, case: Case) -> Score:
        """A failed call loses, except to another failed call."""
        if not (theirs := self._outputs(case)):
            return NO_OPPONENT
        return Score(TIE * theirs.count(None) / len(theirs), reason="the target failed")

    def score(self, sample: Sample) -> Score:
        if not self._outputs(sample.case):
            return NO_OPPONENT
        path = self.field or self.fields.answer_path
        if lookup(sample.output, path) is MISSING and not self._script(sample):
            return lacking(sample.output, path)
        shown, theirs = self.pair(sample)
        if theirs is None:
            return Score(1.0, reason="the baseline's call failed")
        outputs = self._outputs(sample.case)
        if not theirs.strip() and lookup(outputs[sample.replicate % len(outputs)], path) is MISSING:
            # Any answer would beat none, so a field that was only renamed would win every case.
            raise CallFailed(f"the baseline's output has no {path} to compare with. Was that field renamed?")
        if shown.answer.strip() == theirs.strip():
            return IDENTICAL
        assert isinstance(sample.judge, Comparer)
        first, second = (
            sample.judge.prefer(shown.criteria, shown.question, *answers, next(iter(shown.references), None))
            for answers in ((shown.answer, theirs), (theirs, shown.answer))
        )
        if first.value != 1 - second.value:
            return Score(TIE, reason="the judge changed its mind when the answers changed places")
        score = Score(first.value, reason=f"with this answer as A and the baseline's as B: {first.reason}")
        if first.value == TIE or len(shown.answer) == len(theirs):
            return score
        has_longer_won = (len(shown.answer) > len(theirs)) == (first.value == 1)
        return with_cells(score, [[LONGER, WON if has_longer_won else LOST, 1]])

    def pair(self, sample: Sample) -> tuple[Exhibit, str | None]:
        """What the judge is shown, and the opponent's answer in the same replicate, if it gave one."""
        outputs = self._outputs(sample.case)
        theirs = outputs[sample.replicate % len(outputs)] if outputs else None
        return self._exhibit(sample), None if theirs is None else self._exhibit(Sample(sample.case, theirs)).answer

    def _outputs(self, case: Case) -> Sequence[dict[str, Any] | None]:
        return self._opponent.outputs(case) if self._opponent else ()
