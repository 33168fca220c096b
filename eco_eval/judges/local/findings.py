"""What the words of an answer show about each of its claims, before any verdict."""

from dataclasses import dataclass, replace

from eco_eval.judges.local.alignment import Conflict
from eco_eval.judges.local.conflicts import conflicts
from eco_eval.judges.local.evidence import Evidence
from eco_eval.judges.local.statement import Statement, read_claim, read_source
from eco_eval.judges.sentences import split_sentences


@dataclass
class Observation:
    """One claim, held against the contexts."""

    claim: Statement
    missing: dict[str, str]
    """Words that neither the contexts nor the question hold, by their keys."""
    telling: int
    """How many of its terms could have been missing."""
    size: int
    """How many terms it has, with those of the question."""
    nearest: Statement | None
    conflict: Conflict | None


def examine(question: str, answer: str, evidence: Evidence) -> list[Observation]:
    """One finding for each sentence that claims something."""
    words = evidence.words
    asked = read_source(question[-2000:], words)
    claims = [read_claim(sentence, words) for sentence in split_sentences(answer, words.dotted_ordinals)]
    if (agrees := words.bare_answers.get(answer.strip(" \n.!¡。").lower())) is not None:
        claims = [_put_as_claim(answer.strip(), asked, agrees)]
    return [finding for claim in claims if (finding := _examine(claim, asked, evidence))]


def _put_as_claim(answer: str, asked: Statement, agrees: bool) -> Statement:
    """A bare yes claims the question, and a bare no denies it."""
    return Statement(answer, [replace(term, negated=not agrees, denied=not agrees) for term in asked.terms])


def _shortened(claim: Statement, evidence: Evidence) -> Statement:
    """The claim without a name spelt out beside initials that the contexts hold: "Bureau of Labor Statistics (BLS)"."""
    terms = list(claim.terms)
    for place, term in reversed(list(enumerate(claim.terms))):
        start = place - len(term.text)
        spelt = claim.terms[start:place] if start >= 0 else []
        if term.text == "".join(word.text[0] for word in spelt) and term.kind == "name" and evidence.holds(term):
            terms[start:place] = [replace(word, firm=False, vague=True) for word in spelt]
    return Statement(claim.text, terms)


def _examine(claim: Statement, asked: Statement, evidence: Evidence) -> Observation | None:
    claim = _shortened(claim, evidence)
    terms = {term.key: term for term in claim.terms if evidence.bears_on(term)}
    if not terms:
        return None
    near = evidence.nearest(claim)
    # What the question said is no news, unless the claim says nothing else.
    news = [term for key, term in terms.items() if key not in asked.places] or list(terms.values())
    found = list(conflicts(claim, asked, evidence, near))
    return Observation(
        claim,
        missing={term.key: term.text for term in news if not evidence.holds(term)},
        telling=len(news),
        size=len(terms),
        nearest=near[0] if near else None,
        conflict=found[0]._replace(certain=any(each.certain for each in found)) if found else None,
    )
