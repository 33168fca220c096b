"""Builds the golden case that a proposal would become, so that a person sees all of it before it is written."""

from collections.abc import Mapping
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.files.lookup import MISSING, lookup
from eco_eval.golden.case import Case, GoldenSet
from eco_eval.golden.conversation import Conversation, Turn
from eco_eval.monitoring.case_shape import CaseShape
from eco_eval.monitoring.records import Proposal
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.compile import compile_plan
from eco_eval.scorers.fields import same_value
from eco_eval.spec.ecosystem import Ecosystem

NO_TRUTH = (
    "A case needs its expected answer. Give --answer TEXT, or --abstain if the system should decline, "
    "or --use-output if you have checked that its answer was right."
)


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
