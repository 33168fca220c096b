"""Learns from an ecosystem's metrics and golden set which fields a new case must have."""

from functools import cached_property
from typing import Any

from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.read import read_golden_set
from eco_eval.plan.compile import compile_scorer, conventional_fields
from eco_eval.scorers.field_scorer import FieldScorer
from eco_eval.scorers.json_match import JsonMatch
from eco_eval.scorers.retrieval import RetrievalHit
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.spec.ecosystem import Ecosystem

NAMES_FOR_A_QUESTION = ("query", "question", "input", "text", "prompt", "message")


class CaseShape:
    """The inputs and expected fields that the ecosystem's cases have."""

    def __init__(self, ecosystem: Ecosystem) -> None:
        assert ecosystem.config.evaluation is not None
        self._ecosystem, self._evaluation = ecosystem, ecosystem.config.evaluation
        entries = enumerate(self._evaluation.metrics)
        self._scorers = [compile_scorer(ecosystem, entry, ["evaluation", "metrics", i]) for i, entry in entries]
        self.fields = conventional_fields(self._scorers)
        self.golden = read_golden_set(ecosystem.locate(self._evaluation.golden_set), ecosystem.config.inputs)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """The inputs that cases have, each with an example."""
        return {name: value for case in self.golden.cases for name, value in case.inputs.items()}

    @cached_property
    def question_field(self) -> str | None:
        """The input that a record's query goes to. None for a system that is asked no question, such as a scorecard."""
        usual = self.fields.question_path
        if not self.inputs or any(lookup(case.inputs, usual) is not MISSING for case in self.golden.parts):
            return usual
        texts = [name for name, value in self.inputs.items() if isinstance(value, str)]
        named = [name for name in NAMES_FOR_A_QUESTION if name in texts]
        return named[0] if named else texts[0] if len(texts) == 1 else None

    @cached_property
    def answer_field(self) -> str:
        """The key of `expected` that takes the right answer: the reference, or else what the main metric compares."""
        usual, quality = self.fields.reference_path, self._ecosystem.config.promotion.quality
        if any(lookup(case.expected, usual) is not MISSING for case in self.golden.parts):
            return usual
        scorers = [scorer for scorer in self._comparing if not isinstance(scorer, Trajectory | JsonMatch)]
        scorers.sort(key=lambda scorer: scorer.id != quality)
        return scorers[0].expected_path if scorers else usual

    @cached_property
    def compared(self) -> dict[str, str]:
        """Each key of `expected` that a metric reads, with the field of the output that it is compared with."""
        paths = {scorer.expected_path: scorer.output_path for scorer in self._comparing}
        return ({"trajectory": "trajectory"} if self._evaluation.trajectory else {}) | paths

    @property
    def _comparing(self) -> list[FieldScorer]:
        """What was retrieved says nothing of what should have been, so retrieval metrics are left out."""
        return [
            scorer
            for scorer in self._scorers
            if isinstance(scorer, FieldScorer)
            and not isinstance(scorer, RetrievalHit)
            and any(lookup(case.expected, scorer.expected_path) is not MISSING for case in self.golden.parts)
            and scorer.expected_path != "*"
        ]
