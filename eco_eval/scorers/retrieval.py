"""Were the right documents retrieved, how high did they rank, and does each citation point at one?"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, repeat
from typing import Any, ClassVar, Literal

from pydantic import Field

from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.files.plain_text import bare, folded, holds_whole
from eco_eval.golden.case import Case
from eco_eval.scorers.base import NOT_APPLICABLE, NOT_RETRIEVED, Sample, Score, caused_by
from eco_eval.scorers.field_scorer import RIGHT, FieldScorer, ReadsFields, lacking, shown
from eco_eval.scorers.fields import ID_KEYS, TEXT_KEYS, as_flag, as_list, first_of, ids_of, passages
from eco_eval.scorers.text_search import is_searchable

BY_ID = ("sources", "source", "context_ids", "doc_ids", "doc_id")
BY_TEXT = ("contexts", "keyword")
GRADE_KEYS = ("grade", "relevance", "relevant", "rating")


class RetrievalHit(FieldScorer):
    """1 when any expected id, or text, is among the first `k` contexts."""

    names_causes: ClassVar[bool] = True
    revision: ClassVar[int] = 3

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
        by_text = self.by == "text" or (not self.by and place in (*BY_TEXT, self.fields.reference_path))
        names = [(context.id or context.text).strip() for context in contexts]
        others = chain(map(ids_of, as_list(retrieved)), repeat([]))
        known = [
            ({*map(folded, (name, *ids))}, folded(context.text) if by_text else "")
            for name, context, ids in zip(names, contexts, others, strict=False)
        ]
        # Each expected document counts once, at its best rank, and so does a context that holds several expected texts.
        ranks, missed = dict[int, float](), []
        for needle, grade in _relevant(wanted).items():
            if rank := _rank(needle, known):
                ranks[rank] = max(grade, ranks.get(rank, 0))
            else:
                missed.append(grade)
        value = self.worth(ranks, missed) if ranks else 0.0
        if value == 1:
            return RIGHT
        score = Score(value, reason=f"expected {shown(wanted)}, retrieved {shown(names)}")
        return score if ranks else caused_by(NOT_RETRIEVED, score)

    def worth(self, found: dict[int, float], missed: list[float]) -> float:
        """The score, given the grade at each rank (from 1) that has an expected document, and the others' grades."""
        return 1.0

    def unusable(self, wanted: Any) -> str | None:
        if not is_searchable(wanted) or {} in as_list(wanted):
            return "an id or a text, or a list of them"
        return None if _relevant(wanted) else "a document whose grade is above 0"

    def _expectation(self, case: Case) -> tuple[str, Any]:
        if not self.fields.should_abstain(case):
            for place in self.places:
                if (wanted := lookup(case.expected, place)) not in (MISSING, None, []):
                    return place, wanted
        return "", MISSING


def _relevant(wanted: Any) -> dict[str, float]:
    """Each expected id or text with its grade, which is 1 unless the case gives one. A grade of 0 is not relevant."""
    if isinstance(wanted, dict) and not wanted.keys() & {*ID_KEYS, *TEXT_KEYS, "metadata"}:
        graded = list(wanted.items())
    else:
        graded = [_graded(each) if isinstance(each, dict) else (as_text(each), 1) for each in as_list(wanted)]
    grades = {folded(needle): _as_grade(grade) for needle, grade in graded}
    return {needle: grade for needle, grade in grades.items() if grade > 0}


def _graded(expected: dict[str, Any]) -> tuple[str, Any]:
    [passage] = passages([expected])
    # Test collections give a grade as `score`, but a fraction there is a retriever's, copied with its context.
    otherwise = passage.score if isinstance(passage.score, int) else 1
    return passage.id or passage.text, next((expected[key] for key in GRADE_KEYS if key in expected), otherwise)


def _as_grade(written: Any) -> float:
    try:
        return float(written)
    except (TypeError, ValueError):
        return float(as_flag(written) is not False)  # a word, or the document's text beside its id


def _rank(needle: str, contexts: list[tuple[set[str], str]]) -> int | None:
    holding = (needle in names or (text and holds_whole(text, needle)) for names, text in contexts)
    return next((rank for rank, holds in enumerate(holding, 1) if holds), None)


class ReciprocalRank(RetrievalHit):
    """1 when the first context is an expected one, 1/2 when the second is, and so on. Its mean is the MRR."""

    @property
    def graded(self) -> bool:
        return True

    def worth(self, found: dict[int, float], missed: list[float]) -> float:
        return 1 / min(found)


class Ndcg(ReciprocalRank):
    """Normalised discounted cumulative gain: 1 when the expected documents fill the first places."""

    def worth(self, found: dict[int, float], missed: list[float]) -> float:
        best = sorted([*found.values(), *missed], reverse=True)[: self.k]
        return _gain(sorted(found.items())) / _gain(enumerate(best, 1))


def _gain(grades: Iterable[tuple[int, float]]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in grades)


CITES_NOTHING = Score(0.0, reason="cites nothing")
MARKER = re.compile(r"\[([^\[\]\n]+)\]")
FAULTS_SHOWN = 3


def _cited_anywhere(value: Any, key: str) -> Iterator[Any]:
    if isinstance(value, dict):
        if value.get(key):
            yield from as_list(value[key])
        value = [inner for name, inner in value.items() if name != key]
    for inner in value:
        if isinstance(inner, dict | list):
            yield from _cited_anywhere(inner, key)


class CitationResolves(ReadsFields):
    """The share of citations whose source is in `evidence` or `contexts`, and whose quote is in that source."""

    revision: ClassVar[int] = 3

    field: str = Field("*", min_length=1)
    """A list of citations, or a text with [id] markers. `*` takes every `citations` in the output, at any depth."""

    def score(self, sample: Sample) -> Score:
        fields, output = self.fields, sample.output
        if fields.should_abstain(sample.case) and fields.abstained(output):
            return NOT_APPLICABLE
        if not (citations := self._citations(output)):
            return CITES_NOTHING
        sources = defaultdict(list)
        for passage in (*passages(lookup(output, fields.evidence_path)), *fields.contexts(output)):
            sources[folded(passage.id or passage.text)].append(passage.text)
        if not (faults := [fault for citation in citations if (fault := _fault(citation, sources))]):
            return RIGHT
        return Score(1 - len(faults) / len(citations), reason="; ".join(faults[:FAULTS_SHOWN]))

    def _citations(self, output: dict[str, Any]) -> list[Any]:
        path = self.fields.citations_path if self.field == "*" else self.field
        if self.field == "*" and "." not in path:
            # A retrieved document's own citations are not the answer's.
            sources = (self.fields.evidence_path, self.fields.contexts_path)
            return list(_cited_anywhere({key: value for key, value in output.items() if key not in sources}, path))
        if (cited := lookup(output, path)) in (MISSING, None, ""):
            return []
        return (isinstance(cited, str) and MARKER.findall(cited)) or as_list(cited)


def _fault(citation: Any, sources: dict[str, list[str]]) -> str | None:
    if isinstance(citation, dict):
        source, quote = first_of(citation, ("source", "id", "doc_id")), first_of(citation, ("quote", "text"))
    else:
        source, quote = as_text(citation), None
    if not source or not (source := source.strip()):
        return f"{shown(citation)} names no source"
    if folded(source) not in sources:
        return f"{shown(source)} is not in the evidence or contexts"
    if quote and not any(holds_whole(folded(text), bare(quote)) for text in sources[folded(source)]):
        return f"{shown(source)} does not say {shown(quote)}"
    return None
