"""Builds the golden case that a proposal would become, so that a person sees all of it before it is written."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case, Conversation, GoldenSet, Turn
from eco_eval.golden.read import read_golden_set
from eco_eval.monitoring.records import Proposal
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.compile import compile_plan, compile_scorer, conventional_fields
from eco_eval.scorers.field_scorer import FieldScorer
from eco_eval.scorers.fields import same_value
from eco_eval.scorers.json_output import JsonMatch
from eco_eval.scorers.retrieval import RetrievalHit
from eco_eval.scorers.trajectory import Trajectory
from eco_eval.spec.ecosystem import Ecosystem

NAMES_FOR_A_QUESTION = ("query", "question", "input", "text", "prompt", "message")
NO_TRUTH = (
    "A case needs its expected answer. Give --answer TEXT, or --abstain if the system should decline, "
    "or --use-output if you have checked that its answer was right."
)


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


class Draft(msgspec.Struct):
    """Exactly what accepting would write."""

    case: Case
    answer_field: str
    """The key of `expected` that `answer` fills."""
    faults: list[str]
    """Why it cannot be accepted yet."""


class Drafter:
    """Turns proposals into golden cases for one ecosystem."""

    def __init__(self, ecosystem: Ecosystem) -> None:
        self.plan, self._shape = compile_plan(ecosystem, verify=False), CaseShape(ecosystem)

    def draft(
        self,
        proposal: Proposal,
        *,
        answer: str | None = None,
        abstain: bool = False,
        use_output: bool = False,
        expected: Mapping[str, Any] | None = None,
        question: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        last_turn_only: bool = False,
        case: Case | None = None,
    ) -> Draft:
        """The truth is an `answer`, `abstain`, other `expected` fields or, only when asked, the system's own output.

        `question` rewords the question. A `case` is taken as it is, in place of all the rest.
        """
        if case is None:
            truth = self._truth(proposal, (answer or "").strip(), abstain, use_output)
            if proposal.generated and not abstain:
                truth = self._written_truth(proposal.generated, truth)
            truth |= dict(expected or {})
            case = self._unanswered(
                proposal, (question or "").strip(), [] if last_turn_only else proposal.earlier_turns
            )
            case.inputs, case.expected = case.inputs | dict(inputs or {}), truth
        return Draft(case, self._shape.answer_field, self._faults(case))

    def _unanswered(self, proposal: Proposal, reworded: str, earlier_turns: list[str]) -> Case:
        field, question = self._shape.question_field, reworded or proposal.question
        labels = {"language": proposal.language} if proposal.language else {}
        labels |= proposal.generated.labels if proposal.generated else {}
        case = Case(proposal.case_name, dict(proposal.inputs), {}, labels)
        all_are_conversations = all(each.conversation for each in self._shape.golden.cases)
        if all_are_conversations or (earlier_turns and "history" not in case.inputs):
            case.inputs.pop("question", None)
            case.conversation = Conversation([Turn(said) for said in (*earlier_turns, question)])
        elif field and (reworded or lookup(case.inputs, field) is MISSING):
            case.inputs = _with(case.inputs, field, question)
        return case

    def _truth(self, proposal: Proposal, answer: str, abstain: bool, use_output: bool) -> dict[str, Any]:
        if bool(answer) + abstain + use_output > 1:
            raise BadInput("Give only one of --answer, --abstain and --use-output.")
        if abstain or (use_output and proposal.abstained):
            return _with({}, self._shape.fields.should_abstain_path, True)
        truth: dict[str, Any] = {}
        given = {self._shape.answer_field: answer} if answer else {}
        for path, value in (self._own_output(proposal) if use_output else given).items():
            truth = _with(truth, path, value)
        return truth

    def _written_truth(self, generated: Case, corrected: dict[str, Any]) -> dict[str, Any]:
        """What the model wrote, in the fields that this ecosystem's metrics read. A person's correction wins."""
        written, fields = generated.expected, self._shape.fields
        if written.get("should_abstain"):
            return corrected or _with({}, fields.should_abstain_path, True)
        return (corrected or _with({}, fields.reference_path, written["answer"])) | {"contexts": written["contexts"]}

    def _own_output(self, proposal: Proposal) -> dict[str, Any]:
        """A router may log its lane as `answer`, but a reply in prose is no lane."""
        field, cases = self._shape.answer_field, self._shape.golden.parts
        is_answer = field == self._shape.fields.reference_path or any(
            same_value(lookup(case.expected, field), proposal.output) for case in cases
        )
        return ({field: proposal.output} if proposal.output and is_answer else {}) | proposal.outputs

    def _faults(self, case: Case) -> list[str]:
        turns = case.conversation.turns if case.conversation else []
        if not (case.expected or any(turn.expected for turn in turns)):
            return [NO_TRUTH]
        plan = self.plan
        faults = golden_faults(plan.ecosystem, GoldenSet([case], "", [0]), plan.target, plan.scorers)
        return [fault.problem for fault in faults]


def _with(values: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """A copy that has the value at a dotted path."""
    key, _, rest = path.partition(".")
    inner = values.get(key)
    return values | {key: _with(inner if isinstance(inner, dict) else {}, rest, value) if rest else value}
