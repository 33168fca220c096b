"""Small edits that leave nearly every word in place: a changed number, name, opposite or negation."""

from collections.abc import Iterator, Sequence

from eco_eval.judges.local.alignment import Conflict
from eco_eval.judges.local.denials import turned_round, unfounded_denials
from eco_eval.judges.local.evidence import Evidence
from eco_eval.judges.local.statement import Statement
from eco_eval.judges.local.swaps import swapped_characters, swapped_in_copy, swapped_values


def conflicts(claim: Statement, asked: Statement, evidence: Evidence, near: Sequence[Statement]) -> Iterator[Conflict]:
    """The most telling first."""
    # "Here are the steps to uninstall it:" only announces what follows.
    if not claim.text.endswith((":", "?", '?"')):
        yield from turned_round(claim, near)
        yield from swapped_values(claim, near)
        yield from swapped_in_copy(claim, evidence)
    if evidence.words.language == "zh":
        yield from swapped_characters(claim, near)
    for term in claim.terms:
        if term.firm and not evidence.holds(term) and term.key not in asked.places:
            yield Conflict(f"the {term.kind} {term.text} is not in the contexts", next(iter(near), None), certain=True)
    yield from unfounded_denials(claim, evidence)
