"""Does each citation point at something that the system really had?"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from eco_eval.files.as_read import bare, folded, holds_whole
from eco_eval.files.lookup import MISSING, as_text, lookup
from eco_eval.scorers.base import NOT_APPLICABLE, Sample, Score, Scorer
from eco_eval.scorers.field_scorer import RIGHT, shown
from eco_eval.scorers.fields import Fields, as_list, first_of, passages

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


class CitationResolves(Scorer):
    """The share of citations whose source is in `evidence` or `contexts`, and whose quote is in that source."""

    revision: ClassVar[int] = 3

    field: str = Field("*", min_length=1)
    """A list of citations, or a text with [id] markers. `*` takes every `citations` in the output, at any depth."""
    fields: Fields = Field(default_factory=Fields)
    """Where to find the question, the answer, the contexts and so on, if they have other names."""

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
