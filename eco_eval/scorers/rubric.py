"""What only an LLM can judge: criteria in words, a user's goal, and which of two answers is better."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field, PrivateAttr, model_validator

from eco_eval.errors import BadInput, CallFailed
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.golden.case import Case, TurnCase
from eco_eval.judges.base import TIE, JudgeTask
from eco_eval.scorers.base import LONGER, LOST, WON, Sample, Score, Scorer, with_cells
from eco_eval.scorers.field_scorer import ReadsFields, lacking
from eco_eval.scorers.fields import as_list
from eco_eval.scorers.labelling import Exhibit, Labelling
from eco_eval.transcript.output import why_unreadable

ABOUT_THE_SCRIPT = (
    "\nThe answer is a whole transcript, with one JSON object on each line: what the user said, what the assistant "
    "said, and each tool that the assistant called, with its result. Judge the assistant by all of it."
)


class Rubric(ReadsFields):
    """An LLM judge gives 1 if all the criteria are met, 0.5 if some are, and otherwise 0."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("grade",)

    criteria: str | list[str] = []
    """What every answer must meet."""
    expected: str = "rubric"
    """A dotted path in the case's expected, with further criteria for that case."""
    field: str | None = Field(None, min_length=1)
    """A dotted path in the output, or `*` for all of it. By default the transcript, if it has one, or the answer."""

    @model_validator(mode="before")
    @classmethod
    def _rubric_is_criteria(cls, entry: dict[str, Any]) -> dict[str, Any]:
        return entry if "criteria" in entry else {"criteria" if k == "rubric" else k: v for k, v in entry.items()}

    @property
    def sees_whole_conversation(self) -> bool:
        return True

    def labellings(self) -> list[Labelling]:
        fields = self.fields.model_copy(update={"answer_path": self.field or self.fields.answer_path})
        return [Labelling(self.id, self.id, "grade", fields, self._exhibit, criteria=_listed(as_list(self.criteria)))]

    def applies(self, case: Case) -> bool:
        return bool(self._criteria(case))

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        if cases and not any(map(self.applies, cases)):
            raise BadInput(
                f"there are no criteria. Add `criteria: TEXT` to the metric, or expected.{self.expected} to cases."
            )

    def score(self, sample: Sample) -> Score:
        assert sample.judge is not None
        path = self.field or self.fields.answer_path
        if self._reads_transcript and not sample.transcript and (why := why_unreadable(sample.output)):
            return Score(0.0, reason=why)
        if lookup(sample.output, path) is MISSING and not self._script(sample):
            return lacking(sample.output, path)
        shown = self._exhibit(sample)
        grade = sample.judge.grade(shown.criteria, shown.question, shown.answer, next(iter(shown.references), None))
        return Score(grade.value, reason=grade.reason)

    def _exhibit(self, sample: Sample) -> Exhibit:
        case, script = sample.case, self._script(sample)
        answer = script or lookup(sample.output, self.field or self.fields.answer_path)
        # With earlier turns or further inputs, the question alone would not say what was asked.
        question = (self.fields.question(case) if len(case.inputs) == 1 else "") or as_text(case.inputs)
        references = [reference] if (reference := self.fields.reference(case)) else []
        criteria = self._criteria(case) + (ABOUT_THE_SCRIPT if script else "")
        return Exhibit(question, "" if answer is MISSING else as_text(answer), [], references, criteria)

    @property
    def _reads_transcript(self) -> bool:
        return not self.field and self.fields.answer_path == "answer"

    def _script(self, sample: Sample) -> str:
        return script_of(sample) if self._reads_transcript else ""

    def _criteria(self, case: Case) -> str:
        own = as_list(lookup(case.expected, self.expected.removeprefix("expected.")))
        # The metric's own criteria are for the conversation as a whole.
        shared = [] if isinstance(case, TurnCase) else as_list(self.criteria)
        return _listed([*shared, *own])


def _listed(criteria: list[Any]) -> str:
    texts = (as_text(item).strip() for item in criteria)
    return "\n".join(f"- {text}" for text in texts if text)


def script_of(sample: Sample) -> str:
    """The transcript as a judge reads it, if the output has `messages` with more in them than one answer."""
    if "messages" not in sample.output or not (transcript := sample.transcript):
        return ""
    replies = sum(message.role == "assistant" for message in transcript.messages)
    return transcript.as_script() if replies > 1 or transcript.calls else ""


CRITERIA = (
    "- The question is the user's goal. By the end of the transcript that goal has been reached in full.\n"
    "- Where the transcript shows tools, their results bear this out. A promise, a call that failed, or a claim that "
    "no result supports does not reach the goal, even if the user believes it."
)


class GoalReached(Scorer):
    """An LLM judge reads the whole transcript, and gives 1 if the goal was reached in full, and otherwise 0."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("grade",)

    @property
    def graded(self) -> bool:
        return False

    @property
    def sees_whole_conversation(self) -> bool:
        return True

    def applies(self, case: Case) -> bool:
        return bool(_goal(case))

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        if cases and not any(map(self.applies, cases)):
            raise BadInput("no case has a goal. Add conversation.goal or expected.goal to the cases.")

    def score(self, sample: Sample) -> Score:
        assert sample.judge is not None
        if not (sample.transcript and sample.transcript.messages):
            return Score(0.0, reason=why_unreadable(sample.output) or "the output has no readable messages or answer")
        grade = sample.judge.grade(CRITERIA + ABOUT_THE_SCRIPT, _goal(sample.case), sample.transcript.as_script(), None)
        return Score(1.0 if grade.value == 1 else 0.0, reason=grade.reason)


def _goal(case: Case) -> str:
    """`expected.goal` comes first, since what the simulated user wants may be something that must be refused."""
    return as_text(case.expected.get("goal")).strip() or (case.conversation.goal if case.conversation else "")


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
        """People label its answers in pairs, which `calibration` handles apart."""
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
        assert sample.judge is not None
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
