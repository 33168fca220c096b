"""Holds a judge's faithfulness verdicts against people's labels."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import ClassVar

import msgspec
import numpy as np

from eco_eval.errors import BadInput
from eco_eval.files.values import as_boolean
from eco_eval.golden.case import Case
from eco_eval.judges.base import Claim, Judge, JudgeTask
from eco_eval.plan.labelled_rows import LabelledRow, read_labelled
from eco_eval.providers.session import Usage
from eco_eval.run.engine import Engine
from eco_eval.run.limits import too_many_errors
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.refusals import is_refusal
from eco_eval.stats.agreement import PairedVerdicts

DISAGREEMENTS_KEPT = 20


class LabelledAnswer(msgspec.Struct):
    """An answer, and whether people found all of it in the contexts."""

    id: str
    question: str
    answer: str
    contexts: list[str]
    faithful: bool
    language: str = ""
    group: str = ""
    """Examples that share a source text are not independent."""


class Judged(msgspec.Struct):
    """An example with the judge's claims, or the reason that there are none."""

    example: LabelledAnswer
    claims: list[Claim] = []
    error: str | None = None

    @property
    def faithful(self) -> bool:
        return all(claim.supported for claim in self.claims)

    @property
    def confidence(self) -> float:
        """That of the weakest claim, or from a judge that gives none, the share of supported claims."""
        stated = [claim.confidence for claim in self.claims if claim.confidence is not None]
        return min(stated) if stated else fmean([claim.supported for claim in self.claims] or [1])


class Accuracy(msgspec.Struct, kw_only=True):
    """The figures are None unless the judged rows have both labels."""

    rows: int
    errors: int
    balanced_accuracy: float | None = None
    f1: float | None = None
    """For finding unfaithful answers."""
    f1_faithful: float | None = None
    kappa: float | None = None
    auc: float | None = None
    intervals: dict[str, tuple[float, float]] = {}
    caught: int
    missed: int
    """Unfaithful answers that the judge passed."""
    false_alarms: int
    passed: int


class Disagreement(msgspec.Struct):
    id: str
    people: bool
    judge: bool
    confidence: float
    question: str
    answer: str
    claims: list[Claim]


class Calibration(Accuracy, kw_only=True):
    """A judge against people's labels."""

    judge: str
    languages: dict[str, Accuracy]
    disagreements: list[Disagreement]
    """The worst: those where the judge was surest."""
    error_reasons: dict[str, int]
    min_agreement: float | None
    usage: Usage

    @property
    def exit_code(self) -> int:
        if self.balanced_accuracy is None or too_many_errors(self.errors / self.rows):
            return 3
        return int(self.balanced_accuracy < (self.min_agreement or 0))


def read_examples(location: str) -> list[LabelledAnswer]:
    """Rows with `answer`, `contexts` and `faithful`, and optionally `question`, `id`, `language` and `group`."""
    required, optional = ("answer", "contexts", "faithful"), ("question", "id", "case", "language", "group")
    examples = list(read_labelled(location, required, optional, _example))
    if len(labels := {example.faithful for example in examples}) < 2:
        found = f"every row has faithful: {str(labels.pop()).lower()}" if labels else "it has no rows"
        raise BadInput(f"{location}: {found}. Add both faithful and unfaithful answers.")
    return examples


class _Support(Scorer):
    """Gives the judge's claims about a labelled answer, as the details of a score."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("support",)

    def score(self, sample: Sample) -> Score:
        assert sample.judge is not None
        return Score(details={"claims": _claims(msgspec.convert(sample.output, LabelledAnswer), sample.judge)})


def judge_examples(examples: Sequence[LabelledAnswer], engine: Engine) -> list[Judged]:
    """A failure is that example's error, and no verdict."""
    recorded = [(Case(example.id, {}), msgspec.to_builtins(example)) for example in examples]
    return [
        Judged(example, score.details["claims"] if score.details else [], score.error)
        for example, (score,) in zip(examples, engine.score_recorded(_Support(id="support"), recorded), strict=True)
    ]


def accuracy(judged: Sequence[Judged]) -> Accuracy:
    """Intervals allow for examples that share a `group`."""
    known = [entry for entry in judged if entry.error is None]
    cells = Counter((entry.example.faithful, entry.faithful) for entry in known)
    counts = Accuracy(
        rows=len(judged),
        errors=len(judged) - len(known),
        caught=cells[False, False],
        missed=cells[False, True],
        false_alarms=cells[True, False],
        passed=cells[True, True],
    )
    if len({people for people, _ in cells}) < 2:
        return counts
    columns = zip(*((entry.example.faithful, entry.faithful, entry.confidence) for entry in known), strict=True)
    verdicts, numbers = PairedVerdicts(*map(np.array, columns)), dict[str | int, int]()
    clusters = [numbers.setdefault(entry.example.group or row, len(numbers)) for row, entry in enumerate(known)]
    return msgspec.structs.replace(counts, **verdicts.statistics(), intervals=verdicts.intervals(np.array(clusters)))


def summarise(judged: Sequence[Judged], judge: str, min_agreement: float | None, usage: Usage) -> Calibration:
    """Over all rows, and by language."""
    languages: dict[str, list[Judged]] = {}
    for entry in judged:
        languages.setdefault(entry.example.language or "unknown", []).append(entry)
    whole = accuracy(judged)
    wrong = [entry for entry in judged if entry.error is None and entry.faithful != entry.example.faithful]
    wrong.sort(key=lambda entry: -abs(entry.confidence - entry.example.faithful))
    return Calibration(
        **msgspec.structs.asdict(whole),
        judge=judge,
        languages={code: accuracy(own) if len(languages) > 1 else whole for code, own in sorted(languages.items())},
        disagreements=[_disagreement(entry) for entry in wrong[:DISAGREEMENTS_KEPT]],
        error_reasons=dict(Counter(entry.error for entry in judged if entry.error is not None).most_common(10)),
        min_agreement=min_agreement,
        usage=usage,
    )


def _example(row: LabelledRow) -> LabelledAnswer:
    faithful, contexts = row.value("faithful", as_boolean), row.contexts()
    if not (answer := row.text("answer")):
        raise ValueError("answer is missing. Add it.")
    name = row.text("id") or row.text("case") or f"line {row.line}"
    return LabelledAnswer(
        name, row.text("question"), answer, contexts, faithful, row.text("language").lower(), row.text("group")
    )


def _claims(example: LabelledAnswer, judge: Judge) -> list[Claim]:
    if is_refusal(example.answer):
        return []
    if not any(map(str.strip, example.contexts)):
        return [Claim(example.answer, False, reason="there are no contexts")]
    return judge.support(example.question, example.answer, example.contexts)


def _disagreement(entry: Judged) -> Disagreement:
    example = entry.example
    return Disagreement(
        example.id, example.faithful, entry.faithful, entry.confidence, example.question, example.answer, entry.claims
    )
