"""Lines a claim up with a sentence of the contexts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from eco_eval.judges.reading.statement import Statement, Term

REACH = 6
"""How many terms to each side make up a term's surroundings."""
NEIGHBOUR = 1.0
"""The fit that one shared next-door neighbour gives."""
RESTATES = 0.66
"""The share of a claim's other terms that a sentence must hold to be about the same thing."""


class Conflict(NamedTuple):
    """Why a claim cannot stand, and the sentence that shows it."""

    reason: str
    source: Statement | None
    certain: bool = False
    """No reading of the sentence could excuse it."""


class Match(NamedTuple):
    """A term of the contexts that could stand in a claim's term's place."""

    fit: float
    term: Term
    source: Statement


def matches(claim: Statement, place: int, near: Sequence[Statement], test: Callable[[Term, Term], bool]) -> list[Match]:
    """The terms of these sentences that pass `test` beside the claim's term at `place`."""
    term = claim.terms[place]
    return [
        Match(fit(claim, place, source, spot), other, source)
        for source in near
        for spot, other in enumerate(source.terms)
        if test(term, other)
    ]


def occurrences(claim: Statement, place: int, near: Sequence[Statement]) -> list[Match]:
    """Wherever these sentences have the claim's term at `place` itself."""
    spots = ((source, spot) for source in near for spot in source.places.get(claim.terms[place].key, ()))
    return [Match(fit(claim, place, source, spot), source.terms[spot], source) for source, spot in spots]


def fit(claim: Statement, place: int, source: Statement, spot: int) -> float:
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


def restates(source: Statement, claim: Statement, term: Term) -> bool:
    """Whether the source holds most of the claim's other terms, and most of those in this term's clause."""
    telling = [other for other in claim.terms if not other.vague or other.key in source.places]
    clause = {other.key for other in telling if other.clause == term.clause}
    return all(
        len(others & source.places.keys()) >= RESTATES * len(others)
        for others in ({other.key for other in telling} - {term.key}, clause - {term.key})
    )
