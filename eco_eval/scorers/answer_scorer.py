"""The base class of the scorers that have a judge read the answer."""

from functools import cached_property

from pydantic import Field

from eco_eval.files.lookup import MISSING, lookup
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.field_scorer import lacking
from eco_eval.scorers.fields import Fields
from eco_eval.scorers.refusals import is_refusal

REFUSED = Score(0.0, reason="abstained on an answerable case")


class AnswerScorer(Scorer):
    field: str | None = None
    """The output's answer, if it is not `answer`."""
    fields: Fields = Field(default_factory=Fields)
    """Where to find the question, the answer, the contexts and so on, if they have other names."""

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
