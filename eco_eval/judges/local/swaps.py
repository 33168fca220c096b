"""Finds a number, a name or an opposite that a claim has in place of the one in the contexts."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from eco_eval.judges.local.alignment import NEIGHBOUR, REACH, Conflict, Match, matches, occurrences, restates
from eco_eval.judges.local.evidence import ContextIndex
from eco_eval.judges.reading.statement import HAN, Statement, Term

NUMBER_MARGIN = 0.4
"""How much better a rival must fit a number's surroundings than the number itself does anywhere."""
OPPOSITE_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis", "des")
_YEAR = re.compile(r"[12]\d{3}")
_HAN_NAME = re.compile(f"[{HAN}·]{{2,8}}")


def swapped_values(claim: Statement, near: Sequence[Statement]) -> Iterator[Conflict]:
    """A number, a unit or an opposite whose surroundings belong to another."""
    for place, term in enumerate(claim.terms):
        if not (term.vague and term.kind == "number") and (rivals := matches(claim, place, near, _rivals)):
            best = max((match.fit for match in occurrences(claim, place, near)), default=0)
            needed = max(NEIGHBOUR, best + (NUMBER_MARGIN if term.kind == "number" else NEIGHBOUR))
            for rival in rivals:
                if rival.fit >= needed and _replaces(claim, term, rival):
                    yield Conflict(f"the contexts say {rival.term.text}, not {term.text}", rival.source)


def swapped_in_copy(claim: Statement, evidence: ContextIndex) -> Iterator[Conflict]:
    """One sentence says all the rest of the claim, and has its own name or number where the claim has this one."""
    for span in _spans(claim):
        keys = {term.key for term in span}
        rest = Statement("", [term for term in claim.terms if term.key not in keys and evidence.bears_on(term)])
        for home in evidence.nearest(rest, 1) if len(rest.places) > 1 else ():
            if not rest.places.keys() <= home.places.keys() or _holds_all(evidence, claim, span, rest):
                continue
            for rival in _spans(home):
                if _stands_in(span, claim, rival, home, evidence):
                    unknown = not any(map(evidence.holds, span))
                    yield Conflict(f"the contexts say {_spelt(rival)}, not {_spelt(span)}", home, certain=unknown)


def swapped_characters(claim: Statement, near: Sequence[Statement]) -> Iterator[Conflict]:
    """Chinese marks no name with a capital, so there any short stretch that is replaced in an exact copy counts."""
    for source in near[:1]:
        pair = [claim.text.rstrip("。"), source.text.rstrip("。")]
        start, end = _same_start(*pair), _same_start(*(text[::-1] for text in pair))
        ours, theirs = (text[start : len(text) - end] for text in pair)
        if _HAN_NAME.fullmatch(ours) and _HAN_NAME.fullmatch(theirs) and len(claim.text) > 3 * len(ours):
            yield Conflict(f"the contexts say {theirs}, not {ours}", source)


def _same_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _rivals(term: Term, other: Term) -> bool:
    if term.kind == other.kind and term.kind not in ("word", "name"):
        return term.key != other.key and bool(_YEAR.fullmatch(term.key)) == bool(_YEAR.fullmatch(other.key))
    if term.key[-1] != other.key[-1]:
        return False
    short, long = (term.key, other.key) if len(term.key) < len(other.key) else (other.key, term.key)
    prefixed = len(short) > 3 and long.endswith(short) and long[: -len(short)] in OPPOSITE_PREFIXES
    return prefixed and term.negated == other.negated


def _replaces(claim: Statement, term: Term, rival: Match) -> bool:
    source, other = rival.source, rival.term
    # Side by side they are items of a list, which a claim may reorder or shorten.
    for statement in (claim, source):
        here, there = statement.places.get(term.key, ()), statement.places.get(other.key, ())
        if any(abs(a - b) == 1 for a in here for b in there):
            return False
    # The claim has the rival too, and the source lacks the term: then something was added, not swapped.
    added = other.key in claim.places and term.key not in source.places and len(claim.terms) > REACH
    return not added and restates(source, claim, term)


def _spans(statement: Statement) -> list[list[Term]]:
    """Each number, and each run of names such as "Maria Lopez"."""
    runs = [(kind, list(run)) for (kind, _), run in groupby(statement.terms, lambda term: (term.kind, term.phrase))]
    numbers = [[term] for term in statement.terms if term.kind == "number" and not term.vague]
    return [run for kind, run in runs if kind == "name"] + numbers


def _holds_all(evidence: ContextIndex, claim: Statement, span: list[Term], rest: Statement) -> bool:
    """Whether some sentence has the span together with the rest."""
    wanted = rest.places.keys() | {term.key for term in span}
    return any(wanted <= source.places.keys() for source in evidence.nearest(claim))


def _stands_in(span: list[Term], claim: Statement, rival: list[Term], home: Statement, evidence: ContextIndex) -> bool:
    if span[0].kind != rival[0].kind or any(term.key in claim.places for term in rival):
        return False
    sides = _sides(span, claim), _sides(rival, home)
    same_place = any(ours == theirs is not None for ours, theirs in zip(*sides, strict=True))
    if span[0].kind == "number":
        return same_place or all(_YEAR.fullmatch(terms[0].key) for terms in (span, rival))
    if any(term.key in home.places for term in span):
        return False
    if _ordinary(span, claim, evidence) or _ordinary(rival, home, evidence):
        return False
    # A capital at the start of a sentence, or on a German noun, is weak evidence of a name.
    ours, theirs = (len(terms) > 1 or terms[0].firm or terms[0].key in evidence.names for terms in (span, rival))
    if ours and theirs:
        return same_place or (len(span) == len(rival) > 1 and not home.refers_back)
    return not any(map(evidence.holds, span)) and (theirs or sides[0] == sides[1])


def _ordinary(span: list[Term], statement: Statement, evidence: ContextIndex) -> bool:
    """Whether its capital only opens a sentence, as in "Remove the lid"."""
    opening = statement.text.find(span[0].text)
    return len(span) == 1 and not span[0].firm and bool(evidence.words.no_name.match(statement.text, opening))


def _sides(span: list[Term], statement: Statement) -> tuple[str | None, str | None]:
    """The keys just before and just after a span."""
    start = next(place for place, term in enumerate(statement.terms) if term is span[0])
    keys = [None, *(term.key for term in statement.terms), None]
    return keys[start], keys[start + len(span) + 1]


def _spelt(span: list[Term]) -> str:
    return " ".join(term.text for term in span)
