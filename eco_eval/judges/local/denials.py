"""A negation that was added or dropped."""

from collections.abc import Iterator, Sequence

from eco_eval.judges.local.alignment import NEIGHBOUR, Conflict, matches, restates, same
from eco_eval.judges.local.evidence import Evidence
from eco_eval.judges.local.statement import Statement


def turned_round(claim: Statement, near: Sequence[Statement]) -> Iterator[Conflict]:
    """A term that is denied where it fits best and affirmed in the claim, or the reverse."""
    for place, term in enumerate(claim.terms):
        # On a tie, a place that agrees wins.
        own = matches(claim, place, near, same)
        best = max(own, key=lambda match: (match.fit, match.term.negated == term.negated), default=None)
        if not best or term.negated == best.term.negated or not (term.denied or best.term.denied):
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


def unfounded_denials(claim: Statement, evidence: Evidence) -> Iterator[Conflict]:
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


def _copies(claim: Statement, source: Statement) -> bool:
    """Whether the claim's terms stand in the source in the same order."""
    keys = (term.key for term in source.terms)
    return all(term.key in keys for term in claim.terms)
