"""Finds a negation that a claim has added to the contexts, or has dropped."""

from collections.abc import Iterator, Sequence

from eco_eval.judges.local.alignment import NEIGHBOUR, Conflict, occurrences, restates
from eco_eval.judges.local.evidence import ContextIndex
from eco_eval.judges.reading.statement import Statement


def turned_round(claim: Statement, near: Sequence[Statement]) -> Iterator[Conflict]:
    """A term that is denied where it fits best and affirmed in the claim, or the reverse."""
    for place, term in enumerate(claim.terms):
        # On a tie, a place that agrees wins.
        own = occurrences(claim, place, near)
        best = max(own, key=lambda match: (match.fit, match.term.negated == term.negated), default=None)
        if not best or term.negated == best.term.negated or not (term.denied or best.term.denied):
            continue
        # A record may use one word in many fields, some true and some false.
        if any(match.source is best.source and match.term.negated == term.negated for match in own):
            continue
        denying, denied, affirming = (claim, term, best.source) if term.negated else (best.source, best.term, claim)
        # Two sentences that each deny something often agree, in other words. Only a copy shows that they do not.
        if affirming.denies and not _copies(claim, best.source):
            continue
        denial = {other.key for other in denying.terms if other.clause == denied.clause and not other.vague}
        same_matter = 2 * len(denial & affirming.places.keys()) >= len(denial)
        anchored = best.fit >= NEIGHBOUR / 2 or len(claim.terms) == 1
        if same_matter and anchored and restates(best.source, claim, term):
            yield Conflict("the contexts say the opposite", best.source)


def unfounded_denials(claim: Statement, evidence: ContextIndex) -> Iterator[Conflict]:
    """A clause that denies, in the contexts' own words, what they nowhere deny."""
    for clause in dict.fromkeys(term.clause for term in claim.terms if term.denied):
        terms = [term for term in claim.terms if term.clause == clause and not term.vague]
        denied = [term for term in terms if term.denied]
        if not denied or not all(map(evidence.holds, terms)):
            continue
        near = evidence.nearest(Statement("", terms))
        shared = [sum(term.key in source.places for term in terms) for source in near]
        closest = (source for source, count in zip(near, shared, strict=True) if count == max(shared))
        if near and not any(source.denies or "0" in source.places for source in closest):
            yield Conflict(f"the contexts do not deny {' '.join(term.text for term in denied)}", near[0])


def flipped_flags(claim: Statement, evidence: ContextIndex, near: Sequence[Statement]) -> Iterator[Conflict]:
    """The claim affirms a field that a record has as false or null, or denies one that it has as true."""
    affirmed = True
    for term in claim.terms:
        affirmed = affirmed and not term.negated
        if (flag := evidence.flags.get(term.key)) and not term.firm and (affirmed if flag.denies else term.denied):
            # The record's own prose may say what the claim says.
            beside = (other for source in near[:1] for other in source.terms if other.key == term.key)
            if all(other.negated != term.negated for other in beside):
                yield Conflict(f"the record says: {flag.text}", flag)


def _copies(claim: Statement, source: Statement) -> bool:
    """Whether the claim's terms stand in the source in the same order."""
    keys = (term.key for term in source.terms)
    return all(term.key in keys for term in claim.terms)
