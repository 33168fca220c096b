"""A judged metric that people can label, and a person's label for it."""

from dataclasses import dataclass
from typing import Any

from eco_eval.scorers.base import Score
from eco_eval.scorers.fields import Fields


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
    yes_from: float = 1.0
    """The score from which the judge's verdict is a yes."""
    needs_reference: bool = False
    """Whether people must see the reference answer to give a label."""
    by_rule: tuple[Score, ...] = ()
    """The scores that are given without asking the judge."""

    def is_judged(self, output: dict[str, Any] | None, scores: dict[str, Score]) -> bool:
        score = scores[self.metric]
        return output is not None and score.value is not None and score not in self.by_rule

    def fits(self, label: Label, output: dict[str, Any]) -> bool:
        """A label belongs to one answer, given with those contexts."""
        contexts = (passage.text for passage in self.fields.contexts(output))
        same_answer = label.answer.split() == self.fields.answer(output).split()
        return same_answer and (label.contexts is None or _words(label.contexts) == _words(list(contexts)))


def _words(texts: list[str]) -> list[list[str]]:
    return sorted(text.split() for text in texts)
