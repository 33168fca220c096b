"""Was the right document retrieved?"""

from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.golden.case import Case
from eco_eval.scorers.base import Sample, Score
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, lacking, shown
from eco_eval.scorers.fields import as_list, fold_spaces, passages
from eco_eval.scorers.text_search import is_searchable

BY_ID = ("sources", "source", "context_ids", "doc_ids", "doc_id")
BY_TEXT = ("contexts", "keyword")


class RetrievalHit(FieldScorer):
    """1 when any expected id, or text, is among the first `k` contexts."""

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
        for one in as_list(wanted):
            needle = (passages(one)[0].id or passages(one)[0].text) if isinstance(one, dict) else as_text(one)
            if needle.strip() in names:
                return RIGHT
            if by == "text" and any(fold_spaces(needle) in fold_spaces(context.text) for context in contexts):
                return RIGHT
        return Score(0.0, reason=f"expected {shown(wanted)}, retrieved {shown(names)}")

    def unusable(self, wanted: Any) -> str | None:
        usable = is_searchable(wanted) and {} not in as_list(wanted)
        return None if usable else "an id or a text, or a list of them"

    def _expectation(self, case: Case) -> tuple[str, Any]:
        if not self.fields.should_abstain(case):
            for place in self.places:
                if (wanted := lookup(case.expected, place)) not in (MISSING, None, []):
                    return place, wanted
        return "", MISSING
