"""Flagged and generated questions, kept until a person accepts them into the golden set or dismisses them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.golden.case import keep_version
from eco_eval.golden.write import edit_golden_set
from eco_eval.monitoring.drafts import Draft, Drafter
from eco_eval.monitoring.records import Accepted, Proposal, ProposalStatus
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock


def list_proposals(store: Store, ecosystem: str, status: ProposalStatus | None = "pending") -> list[Proposal]:
    """The proposals with this status, or all of them, with the most often flagged first."""
    wanted = (each for each in _load(store, ecosystem).values() if status in (None, each.status))
    return sorted(wanted, key=lambda each: (-each.count, each.id))


def propose(store: Store, ecosystem: str, found: Iterable[Proposal]) -> int:
    """Add the proposals and return how many are new. A known one keeps its status and its counts for other days."""
    with _editing(store, ecosystem) as proposals:
        before = len(proposals)
        for proposal in found:
            known = proposals.setdefault(proposal.id, proposal)
            known.seen |= proposal.seen
            known.reasons = sorted({*known.reasons, *proposal.reasons})
        return len(proposals) - before


def dismiss(store: Store, ecosystem: str, proposal_id: str) -> Proposal:
    """Dismiss a proposal, so that it is not proposed again."""
    with _editing(store, ecosystem) as proposals:
        proposal = _unaccepted(proposals, proposal_id)
        proposal.status = "dismissed"
    return proposal


def draft(store: Store, ecosystem: Ecosystem, proposal_id: str, **truth: Any) -> Draft:
    """What `accept` would write, given the same keywords. They are those of `Drafter.draft`."""
    return Drafter(ecosystem).draft(_unaccepted(_load(store, ecosystem.name), proposal_id), **truth)


def accept(store: Store, ecosystem: Ecosystem, proposal_id: str, **truth: Any) -> Accepted:
    """Add the proposal to the golden set. The keywords are those of `Drafter.draft`."""
    drafter = Drafter(ecosystem)
    with _editing(store, ecosystem.name) as proposals:
        proposal = _unaccepted(proposals, proposal_id)
        drafted, before = drafter.draft(proposal, **truth), drafter.plan.golden
        if drafted.faults:
            raise BadInput(f"Not accepted: {fault}" for fault in drafted.faults)
        # An interrupted acceptance may already have written a case under the proposal's name.
        case, left_over = drafted.case, proposal.case_name
        keep_version(store, ecosystem.name, before)
        golden = edit_golden_set(
            before.source,
            None,
            lambda cases: [*(other for other in cases if other.name != left_over), case],
            ecosystem.config.inputs,
        )
        keep_version(store, ecosystem.name, golden, "accepted from the proposed cases")
        proposal.status, proposal.case = "accepted", case.name
    return Accepted(case.name, golden.source, golden.version, len(golden.cases), case)


def _unaccepted(proposals: Mapping[str, Proposal], proposal_id: str) -> Proposal:
    if not (proposal := proposals.get(proposal_id)):
        raise BadInput(f"No proposed case has the id {proposal_id!r}. `eco-eval golden proposed` lists them.")
    if proposal.status == "accepted":
        raise BadInput(f"{proposal_id} is in the golden set already, as {proposal.case}. Edit it there.")
    return proposal


def _load(store: Store, ecosystem: str) -> dict[str, Proposal]:
    return store.find(Key.PROPOSED_CASES(ecosystem), dict[str, Proposal]) or {}


@contextmanager
def _editing(store: Store, ecosystem: str) -> Iterator[dict[str, Proposal]]:
    with store.lock(Lock.PROPOSED_CASES(ecosystem)):
        yield (proposals := _load(store, ecosystem))
        store.save(Key.PROPOSED_CASES(ecosystem), proposals)
