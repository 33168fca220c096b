"""Did the user get what they came for?"""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from eco_eval.errors import BadInput
from eco_eval.files.lookup import as_text
from eco_eval.golden.case import Case
from eco_eval.judges.base import JudgeTask
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.rubric import ABOUT_THE_SCRIPT
from eco_eval.transcript.output import why_unreadable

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
