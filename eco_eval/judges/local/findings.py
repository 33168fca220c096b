"""Compares the words of each claim with the contexts. `verdicts.py` decides what the findings mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from eco_eval.judges.local.alignment import Conflict
from eco_eval.judges.local.denials import flipped_flags, turned_round, unfounded_denials
from eco_eval.judges.local.evidence import ContextIndex
from eco_eval.judges.local.swaps import swapped_characters, swapped_in_copy, swapped_values
from eco_eval.judges.reading.statement import Statement, read_claim, read_source
from eco_eval.judges.sentences import split_sentences


@dataclass
class Observation:
    """One claim, compared with the contexts."""

    claim: Statement
    missing: dict[str, str]
    """Words that neither the contexts nor the question hold, by their keys."""
    telling: int
    """How many of its terms could have been missing."""
    size: int
    """How many terms it has, with those of the question."""
    clauses: list[set[str]]
    linked: int
    """How many pairs of neighbouring terms share a sentence of the contexts too."""
    separated: float
    """The share of those pairs whose terms come from different contexts."""
    nearest: Statement | None
    conflict: Conflict | None


def examine(question: str, answer: str, evidence: ContextIndex) -> list[Observation]:
    """One finding for each sentence that claims something."""
    words = evidence.words
    asked = read_source(question[-2000:], words)
    claims = [read_claim(sentence, words) for sentence in split_sentences(answer, words.dotted_ordinals)]
    if (agrees := words.bare_answers.get(answer.strip(" \n.!¡。").lower())) is not None:
        # A bare yes claims the question, and a bare no denies it.
        claims = [Statement(answer.strip(), [replace(t, negated=not agrees, denied=not agrees) for t in asked.terms])]
    return [finding for claim in claims if (finding := _examine(evidence.respelt(claim), asked, evidence))]


def is_retelling(question: str, evidence: ContextIndex) -> bool:
    """Whether the task is to put a record or a whole text into new words, and not to look something up in it."""
    return bool(evidence.records or evidence.words.retells.search(question[:200]))


def _examine(claim: Statement, asked: Statement, evidence: ContextIndex) -> Observation | None:
    telling = list(filter(evidence.bears_on, claim.terms))
    # A question claims nothing, unless it slips in a name or a figure.
    if not telling or (claim.ending in ("?", "？") and not any(term.firm for term in telling)):
        return None
    terms, near = {term.key: term for term in telling}, evidence.nearest(claim)
    # What the question said is no news, unless the claim says nothing else.
    news = [term for key, term in terms.items() if key not in asked.places] or list(terms.values())
    pairs = [(one, other) for one, other in pairwise(telling) if one.key != other.key]
    found = list(_conflicts(claim, asked, evidence, near))
    return Observation(
        claim,
        missing={term.key: term.text for term in news if not evidence.holds(term)},
        telling=len(news),
        size=len(terms),
        clauses=[{term.key for term in clause} for _, clause in groupby(telling, lambda term: term.clause)],
        linked=sum(evidence.links(*pair) for pair in pairs),
        separated=sum(evidence.separates(*pair) for pair in pairs) / (len(pairs) + 1),
        nearest=near[0] if near else None,
        conflict=found[0]._replace(certain=any(each.certain for each in found)) if found else None,
    )


def _conflicts(
    claim: Statement, asked: Statement, evidence: ContextIndex, near: Sequence[Statement]
) -> Iterator[Conflict]:
    """Small edits that leave nearly every word in place, the most telling first."""
    if claim.ending not in (":", "?"):
        yield from flipped_flags(claim, evidence, near)
        yield from turned_round(claim, near)
        yield from swapped_values(claim, near)
        yield from swapped_in_copy(claim, evidence)
    if evidence.words.language == "zh":
        yield from swapped_characters(claim, near)
    for term in claim.terms:
        if term.firm and not evidence.holds(term) and term.key not in asked.places:
            yield Conflict(f"the {term.kind} {term.text} is not in the contexts", next(iter(near), None), certain=True)
    yield from unfounded_denials(claim, evidence)
