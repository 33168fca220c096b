"""The four RAGAS metrics and their mean, over any judge."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from statistics import fmean
from typing import ClassVar

import msgspec
from pydantic import Field

from eco_eval.errors import CallFailed
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case
from eco_eval.judges.base import Claim, Judge, JudgeTask
from eco_eval.scorers.base import NOT_APPLICABLE, Floors, Sample, Score, Scorer
from eco_eval.scorers.field_scorer import lacking
from eco_eval.scorers.fields import Fields
from eco_eval.scorers.refusals import is_refusal

PARTS = ("faithfulness", "answer_relevance", "context_precision", "context_recall")
ABSTAINED = Score(0.0, reason="abstained on an answerable case")
NO_CONTEXTS = Score(0.0, reason="the output has no contexts")


class Ragas(Scorer):
    """Cases that should be abstained on are left to the `abstention` metric."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("support", "relevance", "retrieval")

    field: str | None = None
    """The output's answer, if it is not `answer`."""
    fields: Fields = Field(default_factory=Fields)
    """Where the conventional fields are."""

    @cached_property
    def reader(self) -> Fields:
        return self.fields if self.field in (None, "*") else self.fields.model_copy(update={"answer_path": self.field})

    @property
    def metric_ids(self) -> tuple[str, ...]:
        return (self.id, *PARTS)

    def floors(self, is_quality: bool) -> dict[str, Floors]:
        """Good retrieval could otherwise carry invented answers past the mean."""
        return {"faithfulness": Floors(staging=0.5, prod=0.65)} if is_quality else {}

    def applies(self, case: Case) -> bool:
        return not self.reader.should_abstain(case)

    def case_faults(self, case: Case) -> Iterator[str]:
        if self.applies(case) and not self.reader.question(case).strip():
            yield (
                f"has no inputs.{self.reader.question_path}. Add it, or say where the question is with "
                "`fields: {question: NAME}` on the metric."
            )

    def misses(self, case: Case) -> tuple[Score, ...]:
        miss = self.miss(case)
        return (miss, miss, miss, miss, miss if self.reader.reference(case) else NOT_APPLICABLE)

    def score(self, sample: Sample) -> Score:
        return self.scores(sample)[0]

    def scores(self, sample: Sample) -> tuple[Score, ...]:
        judge, fields, output = sample.judge, self.reader, sample.output
        assert judge is not None
        if not self.applies(sample.case):
            return (NOT_APPLICABLE,) * len(self.metric_ids)
        question, answer, reference = fields.question(sample.case), fields.answer(output), fields.reference(sample.case)
        contexts = [passage.text for passage in fields.contexts(output)]
        if silence := self._silence(sample):
            answer, answered = "", [silence, silence]
        else:
            answered = _asking(1, lambda: [_faithfulness(judge, question, answer, contexts)])
            answered += _asking(1, lambda: [_relevance(judge, question, answer, contexts)])
        precision, recall = _asking(2, lambda: _retrieval(judge, question, reference or answer, contexts))
        parts = (*answered, precision, recall if reference else NOT_APPLICABLE)
        return (_mean(parts), *parts)

    def _silence(self, sample: Sample) -> Score | None:
        """The score of an output that gives no answer, whatever its flag says."""
        fields = self.reader
        answer = fields.answer(sample.output)
        if fields.abstained(sample.output) or is_refusal(answer):
            return ABSTAINED
        if lookup(sample.output, fields.answer_path) is MISSING:
            return lacking(sample.output, fields.answer_path)
        return None if answer.strip() else ABSTAINED


def average_precision(useful: Sequence[bool]) -> float:
    """The mean of precision@k over the useful ranks: it rewards putting them first."""
    precisions = [found / rank for rank, found in enumerate(accumulate(useful), 1) if useful[rank - 1]]
    return fmean(precisions) if precisions else 0.0


def _asking(count: int, ask: Callable[[], list[Score]]) -> list[Score]:
    try:
        return ask()
    except CallFailed as error:
        return [Score(error=str(error))] * count


def _faithfulness(judge: Judge, question: str, answer: str, contexts: list[str]) -> Score:
    if not any(map(str.strip, contexts)):
        return NO_CONTEXTS
    claims = judge.support(question, answer, contexts)
    return _share(claims, "claims are supported") if claims else Score(0.0, reason="the answer claims nothing")


def _relevance(judge: Judge, question: str, answer: str, contexts: list[str]) -> Score:
    found = judge.relevance(question, answer, contexts)
    if found.evasive:
        return Score(0.0, reason=found.reason or "the answer is evasive")
    if not -1.001 <= found.value <= 1.001:
        raise CallFailed(f"the judge gave a relevance of {found.value}")
    return Score(min(max(found.value, 0.0), 1.0), reason=found.reason)


def _retrieval(judge: Judge, question: str, reference: str, contexts: list[str]) -> list[Score]:
    if not any(map(str.strip, contexts)):
        return [NO_CONTEXTS, NO_CONTEXTS]
    if not reference:
        return [NOT_APPLICABLE, NOT_APPLICABLE]
    found = judge.retrieval(question, reference, contexts)
    if len(found.useful) != len(contexts):
        raise CallFailed(f"the judge gave {len(found.useful)} verdicts for {len(contexts)} contexts")
    reason = f"{sum(found.useful)} of {len(contexts)} contexts are useful"
    precision = Score(average_precision(found.useful), reason=reason, details={"useful": found.useful})
    if not found.facts:
        return [precision, Score(reason="the reference states no fact")]
    return [precision, _share(found.facts, "facts of the reference are in the contexts")]


def _share(claims: list[Claim], what: str) -> Score:
    supported = sum(claim.supported for claim in claims)
    details = {"claims": msgspec.to_builtins(claims)}
    return Score(supported / len(claims), reason=f"{supported} of {len(claims)} {what}", details=details)


def _mean(parts: Sequence[Score]) -> Score:
    """An error in one part is an error in the mean: the rest alone would be another metric."""
    if failed := next((part for part in parts if part.error is not None), None):
        return failed
    values = {name: part.value for name, part in zip(PARTS, parts, strict=True) if part.value is not None}
    weakest = min(values, key=values.__getitem__)
    reason = parts[PARTS.index(weakest)].reason
    told = f"{weakest} is {values[weakest]:.2f}" + f": {reason}" * bool(reason) if values[weakest] < 1 else ""
    return Score(fmean(values.values()), reason=told)
