"""The four RAGAS metrics and their mean, with correctness beside them wherever cases have a reference."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from statistics import fmean
from typing import ClassVar

import msgspec

from eco_eval.errors import CallFailed
from eco_eval.files.plain_text import folded
from eco_eval.golden.case import Case
from eco_eval.judges.base import RIGHT_FROM, Claim, Judge, JudgeTask
from eco_eval.messages import Message
from eco_eval.scorers.base import (
    ANSWERED_WRONGLY,
    NOT_APPLICABLE,
    NOT_RETRIEVED,
    UNSUPPORTED,
    WRONGLY_REFUSED,
    Floors,
    Sample,
    Score,
    Scorer,
    caused_by,
)
from eco_eval.scorers.correctness import REFUSED, AnswerScorer, Correctness, seems_retrieved
from eco_eval.scorers.labelling import Exhibit, Labelling
from eco_eval.transcript.output import why_unreadable

PARTS = ("faithfulness", "answer_relevance", "context_precision", "context_recall")
CORRECTNESS = "correctness"
NO_CONTEXTS = Score(0.0, reason="the output has no contexts")
NOTHING_TO_SUPPORT = Score(reason="no answer was given")
RETRIEVED_FROM = 0.5
"""The context recall from which the answer counts as retrieved."""


class Ragas(AnswerScorer):
    """Scores faithfulness, answer relevance, context precision and context recall, and gives their mean.

    Cases that should be declined are left to the `abstention` metric.
    """

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("support", "relevance", "retrieval")
    claims_metric: ClassVar[str | None] = "faithfulness"
    names_causes: ClassVar[bool] = True
    revision: ClassVar[int] = 4

    @property
    def metric_ids(self) -> tuple[str, ...]:
        return (self.id, *PARTS)

    def measure(self, metric: str) -> str:
        return "ragas" if metric == self.id else metric

    def floors(self, is_quality: bool) -> dict[str, Floors]:
        """Faithfulness has its own limits, since good retrieval could hide invented answers in the mean."""
        return {"faithfulness": Floors(staging=0.5, prod=0.65)} if is_quality else {}

    def labellings(self) -> list[Labelling]:
        def exhibit(sample: Sample) -> Exhibit:
            contexts = [passage.text for passage in self.reader.contexts(sample.output)]
            return Exhibit(self.reader.question(sample.case), self.reader.answer(sample.output), contexts)

        return [Labelling("faithfulness", "faithful", "support", self.reader, exhibit, by_rule=(REFUSED, NO_CONTEXTS))]

    def applies(self, case: Case) -> bool:
        return not self.reader.should_abstain(case)

    def case_faults(self, case: Case) -> Iterator[str | Message]:
        if self.applies(case) and not self.reader.question(case).strip():
            problem = f"has no inputs.{self.reader.question_path}. Add it."
            yield Message("fault", problem, "name_question", fields={"metric": self.id})

    def misses(self, case: Case) -> tuple[Score, ...]:
        miss = self.miss(case)
        with_reference = miss if self.reader.references(case) else NOT_APPLICABLE
        return (miss, miss, miss, miss, with_reference, with_reference)[: len(self.metric_ids)]

    def scores(self, sample: Sample) -> tuple[Score, ...]:
        judge, fields = sample.judge, self.reader
        assert judge is not None
        if not self.applies(sample.case):
            return (NOT_APPLICABLE,) * len(self.metric_ids)
        question, references = fields.question(sample.case), fields.references(sample.case)
        answer, contexts = fields.answer(sample.output), [passage.text for passage in fields.contexts(sample.output)]
        if silence := self.silence(sample):
            faithfulness, relevance = silence, silence
            correctness = silence if references else NOT_APPLICABLE
        else:
            faithfulness, correctness = _asking(2, lambda: self._check_answer(judge, sample, contexts))
            [relevance] = _asking(1, lambda: [_relevance(judge, question, answer, contexts)])
        reference = _best_retrieved(references, contexts) if references else ""
        precision, recall = _asking(2, lambda: _retrieval(judge, question, reference, contexts))
        parts = (faithfulness, relevance, precision, recall if references else NOT_APPLICABLE)
        cause = _cause(parts, correctness, silence == REFUSED, partial(seems_retrieved, fields, sample))
        whole = caused_by(cause, _mean(parts))
        if not contexts and (why := why_unreadable(sample.output)):
            whole = msgspec.structs.replace(whole, reason=why)
        # A refusal costs the mean, but says nothing of how well the answers that were given keep to their sources.
        supported = NOTHING_TO_SUPPORT if silence == REFUSED else faithfulness
        return (whole, supported, *parts[1:], correctness)[: len(self.metric_ids)]

    def _check_answer(self, judge: Judge, sample: Sample, contexts: list[str]) -> list[Score]:
        """Faithfulness and correctness."""
        if not any(map(str.strip, contexts)):
            return [NO_CONTEXTS, NOT_APPLICABLE]
        claims = judge.support(self.reader.question(sample.case), self.reader.answer(sample.output), contexts)
        return [_faithfulness(claims), NOT_APPLICABLE]


class RagasWithCorrectness(Ragas):
    """What `ragas` becomes when cases have a reference. Correctness shares the judge call of faithfulness."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = (*Ragas.judge_tasks, "correctness")

    @cached_property
    def correctness(self) -> Correctness:
        return Correctness(id=CORRECTNESS, fields=self.reader)

    @property
    def metric_ids(self) -> tuple[str, ...]:
        return (*super().metric_ids, CORRECTNESS)

    def floors(self, is_quality: bool) -> dict[str, Floors]:
        return super().floors(is_quality) | self.correctness.floors(is_quality)

    def labellings(self) -> list[Labelling]:
        return super().labellings() + self.correctness.labellings()

    def _check_answer(self, judge: Judge, sample: Sample, contexts: list[str]) -> list[Score]:
        fields, case = self.reader, sample.case
        if not (references := fields.references(case)):
            return super()._check_answer(judge, sample, contexts)
        if not any(map(str.strip, contexts)):
            return [NO_CONTEXTS, self.correctness.score(sample)]
        question, answer = fields.question(case), fields.answer(sample.output)
        claims, check = judge.support_and_correctness(question, answer, contexts, references)
        return [_faithfulness(claims), self.correctness.score_of(check, sample)]


def with_correctness(scorers: list[Scorer], cases: Sequence[Case]) -> list[Scorer]:
    """The scorers, with `ragas` bringing correctness where it can. Another metric of that name is left as it is."""
    if not (ragas := next((scorer for scorer in scorers if type(scorer) is Ragas), None)):
        return scorers
    fuller = RagasWithCorrectness(id=ragas.id, gated=ragas.gated, field=ragas.field, fields=ragas.fields)
    # A plain `{scorer: correctness}` beside it asks for the same metric, which then needs no call of its own.
    others = [scorer for scorer in scorers if not _is_same_metric(scorer, fuller)]
    if any(CORRECTNESS in scorer.metric_ids for scorer in others) or not any(map(fuller.correctness.applies, cases)):
        return scorers
    return [fuller if scorer is ragas else scorer for scorer in others]


def _is_same_metric(scorer: Scorer, ragas: RagasWithCorrectness) -> bool:
    if not isinstance(scorer, Correctness) or (scorer.id, scorer.gated) != (CORRECTNESS, ragas.gated):
        return False
    return scorer.reader.model_dump() == ragas.reader.model_dump()


def average_precision(useful: Sequence[bool]) -> float:
    """The mean of precision@k over the useful ranks: it rewards putting them first."""
    precisions = [found / rank for rank, found in enumerate(accumulate(useful), 1) if useful[rank - 1]]
    return fmean(precisions) if precisions else 0.0


def _asking(count: int, ask: Callable[[], list[Score]]) -> list[Score]:
    try:
        return ask()
    except CallFailed as error:
        return [Score(error=str(error))] * count


def _faithfulness(claims: list[Claim]) -> Score:
    return _share(claims, "claims are supported") if claims else Score(0.0, reason="the answer claims nothing")


def _best_retrieved(references: list[str], contexts: list[str]) -> str:
    """Retrieval need serve only one of the acceptable answers: the first that a context spells out, if any does."""
    retrieved = folded(" ".join(contexts)) if len(references) > 1 else ""
    return next((reference for reference in references if folded(reference) in retrieved), references[0])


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
    told = f"{weakest} is {values[weakest]:.2f}: {reason}".removesuffix(": ")
    return Score(fmean(values.values()), reason=told if values[weakest] < 1 else "")


def _cause(parts: Sequence[Score], correctness: Score, refused: bool, seems_found: Callable[[], bool]) -> str | None:
    """What went wrong first. A right and supported answer can still miss a threshold, by its weakest part."""
    if any(score.error for score in (*parts, correctness)):
        return None
    faithfulness, relevance, precision, recall = (1 if part.value is None else part.value for part in parts)
    retrieved = precision > 0 if parts[3].value is None else recall >= RETRIEVED_FROM
    if refused or (correctness.value is not None and correctness.value < RIGHT_FROM):
        # A judge may fail to find the reference in the right source, so its word alone does not blame the retrieval.
        return (WRONGLY_REFUSED if refused else ANSWERED_WRONGLY) if retrieved or seems_found() else NOT_RETRIEVED
    if faithfulness < 1:
        return NOT_RETRIEVED if parts[0] == NO_CONTEXTS else UNSUPPORTED
    answering, finding = min(relevance, correctness.value or 1), min(precision, recall)
    if answering == finding == 1:
        return None
    return NOT_RETRIEVED if finding <= answering else ANSWERED_WRONGLY
