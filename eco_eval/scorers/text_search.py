"""What `contains` and `regex` share: looking for several things in a text."""

from typing import Any, Literal

from eco_eval.files.lookup import MISSING, as_text
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample, Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, shown
from eco_eval.scorers.fields import as_list
from eco_eval.transcript.output import why_unreadable


class TextSearch(FieldScorer):
    """Looks for what the metric names, or else for what each case expects. A subclass writes `find`."""

    match: Literal["all", "any"] = "all"
    """How many of a list must be found."""
    absent: bool = False
    """If true, the output passes only when none of them is found."""

    @property
    def fixed(self) -> str | list[str] | None:
        """What to look for in every case."""
        raise NotImplementedError

    def find(self, needles: list[str], text: str) -> list[str]:
        """The needles that are in the text."""
        raise NotImplementedError

    @property
    def sees_whole_conversation(self) -> bool:
        return self.absent and self.fixed is not None

    def score(self, sample: Sample) -> Score:
        conversation = sample.case.conversation
        # A leak counts in any turn. A simulated user decides which turn is last, so what must be said may be in any.
        in_any_turn = conversation and (self.absent or (conversation.goal and self.fixed is None))
        if in_any_turn and self.output_path == self.fields.answer_path:
            if sample.transcript:
                return self.compare(sample.transcript.replies, self.wanted(sample.case))
            if why := why_unreadable(sample.output):
                return Score(0.0, reason=why)
        return super().score(sample)

    def wanted(self, case: Case) -> Any:
        if self.fixed is None:
            return super().wanted(case)
        # A right abstention need not have the form of an answer, but may leak nothing either.
        return self.fixed if self.absent or not self.fields.should_abstain(case) else MISSING

    def compare(self, actual: Any, wanted: Any) -> Score:
        needles = [*map(as_text, as_list(wanted))]
        if actual is None:
            return Score(0.0, reason=f"{self.output_path} is null")
        found = self.find(needles, as_text(actual))
        if self.absent:
            return Score(0.0, reason=f"{shown(found[0])} is in {shown(actual)}") if found else RIGHT
        if found and (self.match == "any" or len(found) == len(needles)):
            return RIGHT
        missed = ", ".join(shown(needle) for needle in needles if needle not in found)
        return Score(0.0, reason=f"did not find {missed} in {shown(actual)}")

    def unusable(self, wanted: Any) -> str | None:
        return None if is_searchable(wanted) else "some text to look for"


def is_searchable(wanted: Any) -> bool:
    """Whether there is text to look for. Blank text is found everywhere, so it would always pass."""
    return wanted != [] and all(as_text(needle).strip() for needle in as_list(wanted))
