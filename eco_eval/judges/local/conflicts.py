"""Small edits that leave nearly every word in place: a changed number, name, opposite or negation."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from eco_eval.judges.local.evidence import Evidence
from eco_eval.judges.local.statement import Statement, Term

REACH = 6
"""How many terms to each side make up a term's surroundings."""
NEIGHBOUR = 1.0
"""The fit that one shared next-door neighbour gives."""
MARGINS = {"number": 0.4, "name": 1.0}
"""How much better a rival must fit a term's surroundings than the term itself does anywhere."""
RESTATES = 0.66
"""The share of a claim's other terms that a sentence must hold to be about the same thing."""
OPPOSITE_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "des")


class Conflict(NamedTuple):
    """Why a claim cannot stand, and the sentence that shows it."""

    reason: str
    source: Statement | None


class Match(NamedTuple):
    """A term of the contexts that could stand in a claim's term's place."""

    fit: float
    term: Term
    source: Statement


def conflicts(claim: Statement, asked: Statement, evidence: Evidence, near: Sequence[Statement]) -> Iterator[Conflict]:
    """The most telling first."""
    for place, term in enumerate(claim.terms):
        own = _matches(claim, place, near, lambda term, other: other.key == term.key)
        if opposite := _turned_round(claim, term, own):
            yield Conflict("the contexts say the opposite", opposite.source)
        best = max((match.fit for match in own), default=0)
        for rival in _matches(claim, place, near, _rivals):
            if rival.fit >= max(NEIGHBOUR, best + MARGINS.get(term.kind, NEIGHBOUR)) and _replaces(claim, term, rival):
                yield Conflict(f"the contexts say {rival.term.text}, not {term.text}", rival.source)
    for term in claim.terms:
        if term.firm and not evidence.holds(term) and term.key not in asked.places:
            yield Conflict(f"the {term.kind} {term.text} is not in the contexts", near[0] if near else None)


def _matches(
    claim: Statement, place: int, near: Sequence[Statement], test: Callable[[Term, Term], bool]
) -> list[Match]:
    term = claim.terms[place]
    return [
        Match(_fit(claim, place, source, spot), other, source)
        for source in near
        for spot, other in enumerate(source.terms)
        if test(term, other)
    ]


def _rivals(term: Term, other: Term) -> bool:
    if term.kind == other.kind != "word":
        return term.key != other.key
    short, long = (term.key, other.key) if len(term.key) < len(other.key) else (other.key, term.key)
    prefixed = len(short) > 3 and long.endswith(short) and long[: -len(short)] in OPPOSITE_PREFIXES
    return prefixed and term.negated == other.negated


def _replaces(claim: Statement, term: Term, rival: Match) -> bool:
    source, other = rival.source, rival.term
    # Side by side they are items of a list, or parts of one name, which a claim may reorder or shorten.
    for statement in (claim, source):
        if any(
            abs(a - b) == 1 for a in statement.places.get(other.key, ()) for b in statement.places.get(term.key, ())
        ):
            return False
    # The claim has the rival too, and the source lacks the term: then something was added, not swapped.
    if other.key in claim.places and term.key not in source.places and len(claim.terms) > REACH:
        return False
    if term.kind != "name":
        return _restates(source, claim, term)
    # A capital is weak evidence of a name, and things have several names: only a close copy shows a swap.
    alike = term.firm == other.firm or (claim.terms[0] is term and source.terms[0] is other)
    unmixed = term.key not in source.places and other.key not in claim.places
    return alike and unmixed and len(claim.terms) > 2 and claim.places.keys() - source.places.keys() == {term.key}


def _turned_round(claim: Statement, term: Term, own: Sequence[Match]) -> Match | None:
    """The place where the term fits best, if it is denied there and affirmed in the claim, or the reverse."""
    # On a tie, a place that agrees wins.
    best = max(own, key=lambda match: (match.fit, match.term.negated == term.negated), default=None)
    if not best or term.negated == best.term.negated or not (term.denied or best.term.denied):
        return None
    denying, denied, affirming = (claim, term, best.source) if term.negated else (best.source, best.term, claim)
    # Two sentences that each deny something often agree, in other words. Only a copy shows that they do not.
    if any(other.negated for other in affirming.terms) and not _copies(claim, best.source):
        return None
    denial = {other.key for other in denying.terms if other.clause == denied.clause and not other.vague}
    same_matter = 2 * len(denial & affirming.places.keys()) >= len(denial)
    anchored = best.fit >= NEIGHBOUR / 2 or len(claim.terms) == 1
    return best if same_matter and anchored and _restates(best.source, claim, term) else None


def _copies(claim: Statement, source: Statement) -> bool:
    """Whether the claim's terms stand in the source in the same order."""
    keys = (term.key for term in source.terms)
    return all(term.key in keys for term in claim.terms)


def _fit(claim: Statement, place: int, source: Statement, spot: int) -> float:
    """How alike the surroundings of two terms are. Near neighbours count most; one that has moved counts half."""
    total = 0.0
    for index in range(max(place - REACH, 0), min(place + REACH + 1, len(claim.terms))):
        together = claim.terms[index].clause == claim.terms[place].clause
        closest = 0.0
        for found in source.places.get(claim.terms[index].key, ())[:REACH]:
            if (here := index - place) and (there := found - spot):
                parted = together != (source.terms[found].clause == source.terms[spot].clause)
                closest = max(closest, 0.5 ** (parted + (here * there < 0)) / max(abs(here), abs(there)))
        total += closest
    return total


def _restates(source: Statement, claim: Statement, term: Term) -> bool:
    """Whether the source holds most of the claim's other terms, and most of those in this term's clause."""
    clause = {other.key for other in claim.terms if other.clause == term.clause}
    return all(
        len(others & source.places.keys()) >= RESTATES * len(others)
        for others in (claim.places.keys() - {term.key}, clause - {term.key})
    )
