"""A judged metric that people can label, and a person's label for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample, Score
from eco_eval.scorers.fields import Fields
from eco_eval.spec.models import LabelledTask
from eco_eval.store.digest import digest


class Exhibit(msgspec.Struct):
    """All that the judge is shown of one output, and so all that a person needs to label it."""

    question: str
    answer: str
    contexts: list[str] = []
    references: list[str] = []
    criteria: str = ""

    @property
    def length(self) -> int:
        return sum(map(len, [self.question, self.answer, self.criteria, *self.contexts, *self.references]))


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
    task: LabelledTask
    fields: Fields
    exhibit: Callable[[Sample], Exhibit]
    yes_from: float = 1.0
    """The score from which the judge's verdict is a yes."""
    by_rule: tuple[Score, ...] = ()
    """The scores that are given without asking the judge."""
    criteria: str = ""
    """Those that a rubric has for every case."""

    def covers(self, case: Case) -> bool:
        """Only a rubric judges a conversation as a whole. The other metrics are means over its turns."""
        return self.task == "grade" or case.conversation is None

    def is_judged(self, output: dict[str, Any] | None, scores: dict[str, Score]) -> bool:
        score = scores[self.metric]
        return output is not None and score.value is not None and score not in self.by_rule


def text_hash(*texts: str) -> str:
    """The same for texts that a spreadsheet has reordered, or whose spacing it has changed."""
    return digest(sorted(text.split() for text in texts))
