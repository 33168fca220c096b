"""Flagged questions, kept until a person accepts them into the golden set or dismisses them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.files.as_read import folded
from eco_eval.golden.case import Case, GoldenSet, keep_version
from eco_eval.golden.read import read_golden_set
from eco_eval.golden.write import edit_golden_set
from eco_eval.monitoring.records import Accepted, Proposal, ProposalStatus
from eco_eval.plan.case_faults import golden_faults
from eco_eval.plan.compile import compile_plan, conventional_fields
from eco_eval.scorers.fields import Fields
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store
from eco_eval.store.digest import digest

_SENTENCE_MARKS = re.compile(r"[?!¿¡。？！，、]|[.,;:](?!\w)")


def question_id(question: str) -> str:
    """The same for questions that differ only in case, spaces and sentence marks."""
    return digest(folded(_SENTENCE_MARKS.sub(" ", question)))[:10]


def list_proposals(store: Store, ecosystem: str, status: ProposalStatus | None = "pending") -> list[Proposal]:
    """The most often flagged first. With no `status`, all."""
    wanted = (each for each in _load(store, ecosystem).values() if status in (None, each.status))
    return sorted(wanted, key=lambda each: (-each.count, each.id))


def golden_question_ids(ecosystem: Ecosystem, fields: Fields) -> set[str]:
    """What is in the golden set already needs no proposing."""
    assert ecosystem.config.evaluation is not None
    golden = read_golden_set(ecosystem.locate(ecosystem.config.evaluation.golden_set), ecosystem.config.inputs)
    return {question_id(fields.question(case)) for case in golden.cases}


def propose(store: Store, ecosystem: str, found: Iterable[Proposal]) -> int:
    """Add these, and say how many are new. One that is known keeps its status, and its count for other days."""
    with _editing(store, ecosystem) as proposals:
        before = len(proposals)
        for proposal in found:
            known = proposals.setdefault(proposal.id, proposal)
            known.seen |= proposal.seen
            known.reasons = sorted({*known.reasons, *proposal.reasons})
        return len(proposals) - before


def dismiss(store: Store, ecosystem: str, proposal_id: str) -> Proposal:
    """It is not proposed again."""
    with _editing(store, ecosystem) as proposals:
        proposal = _unaccepted(proposals, proposal_id)
        proposal.status = "dismissed"
    return proposal


def accept(
    store: Store,
    ecosystem: Ecosystem,
    proposal_id: str,
    *,
    answer: str | None = None,
    abstain: bool = False,
    use_output: bool = False,
    question: str | None = None,
    expected: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> Accepted:
    """Add the proposal to the golden set. The truth is an `answer`, `abstain`, other `expected` fields, or, only
    when asked, the system's own output. `question` rewords it."""
    plan = compile_plan(ecosystem, verify=False)
    fields = conventional_fields(plan.scorers)
    with _editing(store, ecosystem.name) as proposals:
        proposal = _unaccepted(proposals, proposal_id)
        asked = {fields.question_path: (question or "").strip() or proposal.question}
        case = Case(
            f"traffic-{proposal.id}",
            (proposal.inputs | asked if question else proposal.inputs or asked) | dict(inputs or {}),
            _truth(proposal, fields, answer, abstain, use_output, expected or {}),
            {"language": proposal.language} if proposal.language else {},
        )
        if faults := list(golden_faults(ecosystem, GoldenSet([case], "", [0]), plan.target, plan.scorers)):
            raise BadInput(f"Not accepted: {fault.partition(' ')[2]}" for fault in faults)
        keep_version(store, plan.name, plan.golden)
        # A case of this name is left by an acceptance that was cut short.
        golden = edit_golden_set(
            plan.golden.source,
            None,
            lambda cases: [*(other for other in cases if other.name != case.name), case],
            ecosystem.config.inputs,
        )
        keep_version(store, plan.name, golden)
        proposal.status, proposal.case = "accepted", case.name
    return Accepted(case.name, golden.source, golden.version, len(golden.cases))


def _truth(
    proposal: Proposal, fields: Fields, answer: str | None, abstain: bool, use_output: bool, more: Mapping[str, Any]
) -> dict[str, Any]:
    answer = (answer or "").strip()
    if bool(answer) + abstain + use_output > 1:
        raise BadInput("Give only one of --answer, --abstain and --use-output.")
    if abstain or (use_output and proposal.abstained):
        return {fields.should_abstain_path: True, **more}
    if use_output and not (answer := proposal.output):
        raise BadInput(f"{proposal.id} has no recorded answer. Give one with --answer.")
    if not (answer or more):
        raise BadInput(
            "A case needs its expected answer. Give --answer TEXT, or --abstain if the system should decline, "
            "or --use-output if you have checked that its answer was right."
        )
    return {fields.reference_path: answer, **more} if answer else dict(more)


def _unaccepted(proposals: Mapping[str, Proposal], proposal_id: str) -> Proposal:
    if not (proposal := proposals.get(proposal_id)):
        raise BadInput(f"No proposed case has the id {proposal_id!r}. `eco-eval golden proposed` lists them.")
    if proposal.status == "accepted":
        raise BadInput(f"{proposal_id} is in the golden set already, as {proposal.case}. Edit it there.")
    return proposal


def _key(ecosystem: str) -> str:
    return f"{ecosystem}/monitoring/proposals.json"


def _load(store: Store, ecosystem: str) -> dict[str, Proposal]:
    return store.find(_key(ecosystem), dict[str, Proposal]) or {}


@contextmanager
def _editing(store: Store, ecosystem: str) -> Iterator[dict[str, Proposal]]:
    with store.lock(f"{ecosystem}-proposals"):
        yield (proposals := _load(store, ecosystem))
        store.save(_key(ecosystem), proposals)
