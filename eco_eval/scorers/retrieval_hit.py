"""Was the right document retrieved?"""

from functools import cached_property
from typing import Any, ClassVar, Literal

from pydantic import Field

from eco_eval.files.as_read import folded, holds_whole
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample, Score
from eco_eval.scorers.causes import NOT_RETRIEVED, caused_by
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, lacking, shown
from eco_eval.scorers.fields import as_list, passages
from eco_eval.scorers.text_search import is_searchable

BY_ID = ("sources", "source", "context_ids", "doc_ids", "doc_id")
BY_TEXT = ("contexts", "keyword")


class RetrievalHit(FieldScorer):
    """1 when any expected id, or text, is among the first `k` contexts."""

    names_causes: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    k: int | None = Field(None, ge=1)
    """How many contexts count. All of them by default."""
    by: Literal["id", "text"] | None = None
    """Whether the expected value is a context's id or a part of its text. By default its key tells."""

    @cached_property
    def output_path(self) -> str:
        return self.field if self.field and self.field != "*" else self.fields.contexts_path

    @cached_property
    def expected_path(self) -> str:
        return super().expected_path if self.expected else BY_ID[0]

    @cached_property
    def places(self) -> tuple[str, ...]:
        """Where a case may say what it expects, the most exact first."""
        if self.expected:
            return (self.expected_path,)
        return (*BY_ID, self.output_path, *BY_TEXT, self.fields.reference_path)

    def wanted(self, case: Case) -> Any:
        return self._expectation(case)[1]

    def score(self, sample: Sample) -> Score:
        if (retrieved := lookup(sample.output, self.output_path)) is MISSING:
            return lacking(sample.output, self.output_path)
        contexts = passages(retrieved)[: self.k]
        place, wanted = self._expectation(sample.case)
        by = self.by or ("text" if place in (*BY_TEXT, self.fields.reference_path) else "id")
        names = [(context.id or context.text).strip() for context in contexts]
        texts = [folded(context.text) for context in contexts] if by == "text" else []
        needles = list(dict.fromkeys(map(_needle, as_list(wanted))))
        # Each expected document counts once, at its best rank, however many of its chunks came back.
        ranks = sorted({rank for needle in needles if (rank := _rank(needle, names, texts))})
        value = self.worth(ranks, len(needles)) if ranks else 0.0
        if value == 1:
            return RIGHT
        score = Score(value, reason=f"expected {shown(wanted)}, retrieved {shown(names)}")
        return score if ranks else caused_by(NOT_RETRIEVED, score)

    def worth(self, ranks: list[int], expected: int) -> float:
        """The score for finding some of the `expected` documents at these ranks, which start from 1."""
        return 1.0

    def unusable(self, wanted: Any) -> str | None:
        usable = is_searchable(wanted) and {} not in as_list(wanted)
        return None if usable else "an id or a text, or a list of them"

    def _expectation(self, case: Case) -> tuple[str, Any]:
        if not self.fields.should_abstain(case):
            for place in self.places:
                if (wanted := lookup(case.expected, place)) not in (MISSING, None, []):
                    return place, wanted
        return "", MISSING


def _needle(expected: Any) -> str:
    return (passages(expected)[0].id or passages(expected)[0].text) if isinstance(expected, dict) else as_text(expected)


def _rank(needle: str, names: list[str], texts: list[str]) -> int | None:
    plain = folded(needle)
    for index, name in enumerate(names):
        if folded(name) == plain or (texts and holds_whole(texts[index], plain)):
            return index + 1
    return None
