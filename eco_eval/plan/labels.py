"""People's labels for particular outputs, and the metrics that can be labelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from eco_eval.files.values import as_boolean, as_number, shown
from eco_eval.plan.labelled_rows import LabelledRow, read_labelled
from eco_eval.scorers.base import Score, Scorer
from eco_eval.scorers.fields import Fields
from eco_eval.scorers.ragas import ABSTAINED, NO_CONTEXTS, Ragas
from eco_eval.scorers.rubric import Rubric


@dataclass
class Label:
    """What people said of one output. `case` and `contexts` are None where the file leaves them out."""

    line: int
    case: str | None
    question: str
    answer: str
    contexts: list[str] | None
    values: dict[str, float]


@dataclass
class Labelling:
    """A metric that people can label, and where they find what it judged."""

    metric: str
    column: str
    fields: Fields

    def is_judged(self, output: dict[str, Any] | None, scores: dict[str, Score]) -> bool:
        """A failed call, an abstention and an answer with no contexts score 0 by rule."""
        score = scores[self.metric]
        return output is not None and score.value is not None and score not in (ABSTAINED, NO_CONTEXTS)

    def fits(self, label: Label, output: dict[str, Any]) -> bool:
        """A label belongs to one answer, given with those contexts."""
        contexts = (passage.text for passage in self.fields.contexts(output))
        same_answer = label.answer.split() == self.fields.answer(output).split()
        return same_answer and (label.contexts is None or _words(label.contexts) == _words(list(contexts)))


def labellings(scorers: Sequence[Scorer]) -> Iterator[Labelling]:
    """Faithfulness, and each rubric."""
    for scorer in scorers:
        if isinstance(scorer, Ragas):
            yield Labelling("faithfulness", "faithful", scorer.reader)
        elif isinstance(scorer, Rubric):
            fields = scorer.fields.model_copy(update={"answer_path": scorer.field or scorer.fields.answer_path})
            yield Labelling(scorer.id, scorer.id, fields)


def read_labels(location: str, scorers: Sequence[Scorer]) -> list[Label]:
    """Rows whose labels are all blank have not been labelled yet, and are left out."""
    columns = {name: each.metric for each in labellings(scorers) for name in (each.metric, each.column)}

    def read(row: LabelledRow) -> Label:
        values = {metric: row.value(name, _share) for name, metric in columns.items() if row.has(name)}
        if values and not (row.text("answer") and (row.has("case") or row.has("question"))):
            raise ValueError("a label needs the answer that it is for, and its case or question. Add them.")
        contexts = row.contexts() if row.has("contexts") else None
        return Label(row.line, row.text("case") or None, row.text("question"), row.text("answer"), contexts, values)

    labels = read_labelled(location, ["answer"], ["case", "question", "contexts", *columns], read)
    return [label for label in labels if label.values]


def _share(cell: object) -> float:
    try:
        return float(as_boolean(cell))
    except ValueError:
        if not any(map(str.isdigit, str(cell))) or not 0 <= (number := as_number(cell)) <= 1:
            raise ValueError(f"{shown(cell)} is not yes, no or a number from 0 to 1.") from None
        return number


def _words(texts: list[str]) -> list[list[str]]:
    return sorted(text.split() for text in texts)
