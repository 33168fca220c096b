"""Compares a judge's verdicts on faithfulness or correctness with people's labels."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import ClassVar, Literal

import msgspec
import numpy as np

from eco_eval.errors import BadInput
from eco_eval.files.values import as_boolean
from eco_eval.golden.case import Case
from eco_eval.judges.base import RIGHT_FROM, Claim, Fact, Judge, JudgeTask
from eco_eval.plan.labels import LabelledRow, read_labelled
from eco_eval.providers.session import Usage
from eco_eval.run.engine import Engine
from eco_eval.run.limits import too_many_errors
from eco_eval.scorers.base import Sample, Score, Scorer
from eco_eval.scorers.correctness import Correctness
from eco_eval.scorers.fields import is_refusal
from eco_eval.stats.agreement import PairedVerdicts

DISAGREEMENTS_KEPT = 20
Measured = Literal["faithfulness", "correctness"]


class LabelledAnswer(msgspec.Struct):
    """An answer, and whether people found all of it in the contexts, or whether they found it right."""

    id: str
    question: str
    answer: str
    contexts: list[str]
    faithful: bool | None
    language: str = ""
    group: str = ""
    """Examples that share a source text are not independent."""
    references: list[str] = []
    correct: bool | None = None

    @property
    def good(self) -> bool:
        return bool(self.correct if self.faithful is None else self.faithful)


class Judged(msgspec.Struct):
    """An example with the judge's claims, or the reason that there are none."""

    example: LabelledAnswer
    claims: list[Claim] = []
    error: str | None = None
    correctness: Score | None = None

    @property
    def good(self) -> bool:
        return self.confidence >= RIGHT_FROM if self.correctness else all(claim.supported for claim in self.claims)

    @property
    def confidence(self) -> float:
        """That of the weakest claim, or from a judge that gives none, the share of supported claims."""
        if self.correctness:
            return self.correctness.value or 0
        stated = [claim.confidence for claim in self.claims if claim.confidence is not None]
        return min(stated) if stated else fmean([claim.supported for claim in self.claims] or [1])


class Accuracy(msgspec.Struct, kw_only=True):
    """A judge's accuracy on some labelled rows. The figures are None unless there are both good and bad answers."""

    rows: int
    errors: int
    balanced_accuracy: float | None = None
    f1: float | None = None
    """For finding bad answers: unfaithful ones, or wrong ones."""
    f1_faithful: float | None = None
    """For finding good answers."""
    kappa: float | None = None
    auc: float | None = None
    intervals: dict[str, tuple[float, float]] = {}
    caught: int
    missed: int
    """Bad answers that the judge passed."""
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
    references: list[str] = []
    facts: list[Fact] = []
    reason: str = ""
    """Why the judge found it wrong."""


class Calibration(Accuracy, kw_only=True):
    """A judge against people's labels."""

    judge: str
    metric: Measured = "faithfulness"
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


def read_examples(location: str, metric: str | None = None) -> list[LabelledAnswer]:
    """Rows of `answer`, `contexts` and `faithful`, or of `answer`, `reference` and `correct`.

    A file with both kinds of label is read for faithfulness, unless `metric` says otherwise.
    """
    if metric not in (None, "faithfulness", "correctness"):
        raise BadInput(f"There are no labels for {metric!r}. Choose faithfulness or correctness.")
    if metric is None:
        filled = read_labelled(
            location, [], ["faithful", "correct"], lambda row: (row.has("faithful"), row.has("correct"))
        )
        metric = "correctness" if max(filled, default=None) == (False, True) else "faithfulness"
    optional = ("question", "id", "case", "language", "group")
    if metric == "correctness":
        column, kinds = "correct", "right and wrong"
        examples = list(read_labelled(location, ("answer", "reference", column), optional, _rated_for_correctness))
    else:
        column, kinds = "faithful", "faithful and unfaithful"
        examples = list(read_labelled(location, ("answer", "contexts", column), optional, _rated_for_faithfulness))
    if len(labels := {example.good for example in examples}) < 2:
        found = f"every row has {column}: {str(labels.pop()).lower()}" if labels else "it has no rows"
        raise BadInput(f"{location}: {found}. Add both {kinds} answers.")
    return examples


class _Support(Scorer):
    """Gives the judge's claims about a labelled answer, as the details of a score."""

    judge_tasks: ClassVar[tuple[JudgeTask, ...]] = ("support",)

    def score(self, sample: Sample) -> Score:
        assert sample.judge is not None
        return Score(details={"claims": _claims(msgspec.convert(sample.output, LabelledAnswer), sample.judge)})


def judge_examples(examples: Sequence[LabelledAnswer], engine: Engine) -> list[Judged]:
    """Ask the judge about each example. One that it fails on gets an error in place of a verdict."""
    recorded = [
        (Case(each.id, {"question": each.question}, {"answer": each.references}), msgspec.to_builtins(each))
        for each in examples
    ]
    if examples and examples[0].faithful is None:
        scores = engine.score_recorded(Correctness(id="correctness"), recorded)
        return [Judged(example, [], score.error, score) for example, (score,) in zip(examples, scores, strict=True)]
    return [
        Judged(example, score.details["claims"] if score.details else [], score.error)
        for example, (score,) in zip(examples, engine.score_recorded(_Support(id="support"), recorded), strict=True)
    ]


def accuracy(judged: Sequence[Judged]) -> Accuracy:
    """Intervals allow for examples that share a `group`."""
    known = [entry for entry in judged if entry.error is None]
    cells = Counter((entry.example.good, entry.good) for entry in known)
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
    columns = zip(*((entry.example.good, entry.good, entry.confidence) for entry in known), strict=True)
    verdicts, numbers = PairedVerdicts(*map(np.array, columns)), dict[str | int, int]()
    clusters = [numbers.setdefault(entry.example.group or row, len(numbers)) for row, entry in enumerate(known)]
    return msgspec.structs.replace(counts, **verdicts.statistics(), intervals=verdicts.intervals(np.array(clusters)))


def summarise(judged: Sequence[Judged], judge: str, min_agreement: float | None, usage: Usage) -> Calibration:
    """The judge's accuracy over all rows and by language, with its worst mistakes."""
    languages: dict[str, list[Judged]] = {}
    for entry in judged:
        languages.setdefault(entry.example.language or "unknown", []).append(entry)
    whole = accuracy(judged)
    wrong = [entry for entry in judged if entry.error is None and entry.good != entry.example.good]
    wrong.sort(key=lambda entry: -abs(entry.confidence - entry.example.good))
    return Calibration(
        **msgspec.structs.asdict(whole),
        judge=judge,
        metric="correctness" if judged[0].example.faithful is None else "faithfulness",
        languages={code: accuracy(own) if len(languages) > 1 else whole for code, own in sorted(languages.items())},
        disagreements=[_disagreement(entry) for entry in wrong[:DISAGREEMENTS_KEPT]],
        error_reasons=dict(Counter(entry.error for entry in judged if entry.error is not None).most_common(10)),
        min_agreement=min_agreement,
        usage=usage,
    )


def _rated_for_faithfulness(row: LabelledRow) -> LabelledAnswer:
    faithful, contexts = row.value("faithful", as_boolean), row.contexts()
    if not row.text("answer"):
        raise ValueError("answer is missing. Add it.")
    return _example(row, contexts, faithful)


def _rated_for_correctness(row: LabelledRow) -> LabelledAnswer:
    return msgspec.structs.replace(
        _example(row, [], None), correct=row.value("correct", as_boolean), references=row.references()
    )


def _example(row: LabelledRow, contexts: list[str], faithful: bool | None) -> LabelledAnswer:
    name = row.text("id") or row.text("case") or f"line {row.line}"
    question, answer, language = row.text("question"), row.text("answer"), row.text("language").lower()
    return LabelledAnswer(name, question, answer, contexts, faithful, language, row.text("group"))


def _claims(example: LabelledAnswer, judge: Judge) -> list[Claim]:
    if is_refusal(example.answer):
        return []
    if not any(map(str.strip, example.contexts)):
        return [Claim(example.answer, False, reason="there are no contexts")]
    return judge.support(example.question, example.answer, example.contexts)


def _disagreement(entry: Judged) -> Disagreement:
    example, score = entry.example, entry.correctness or Score()
    facts = msgspec.convert((score.details or {}).get("facts", []), list[Fact])
    verdicts = (example.id, example.good, entry.good, entry.confidence)
    return Disagreement(
        *verdicts, example.question, example.answer, entry.claims, example.references, facts, score.reason
    )
