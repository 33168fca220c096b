"""What the words of an answer show about each of its claims, before any verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from eco_eval.judges.local.conflicts import Conflict, conflicts
from eco_eval.judges.local.evidence import Evidence
from eco_eval.judges.local.lexicon import Lexicon
from eco_eval.judges.local.statement import Statement, read_claim, read_source
from eco_eval.judges.sentences import split_sentences

DOUBT = 2
"""Added to a claim's length, so that one odd word in a short claim does not count as much as five in a long one."""


@dataclass
class Finding:
    """One claim, held against the contexts."""

    claim: Statement
    missing: list[str]
    """Words that neither the contexts nor the question hold."""
    telling: int
    """How many of its terms could have been missing."""
    scattered: float
    """The share of its terms that the nearest sentence lacks."""
    nearest: Statement | None
    conflict: Conflict | None


def examine(question: str, answer: str, evidence: Evidence, words: Lexicon) -> list[Finding]:
    """One finding for each sentence that claims something."""
    asked = read_source(question[-2000:], words)
    claims = [read_claim(sentence, words) for sentence in split_sentences(answer, words.dotted_ordinals)]
    if (agrees := words.bare_answers.get(answer.strip(" \n.!¡。").lower())) is not None:
        claims = [_put_as_claim(answer.strip(), asked, agrees)]
    return [finding for claim in claims if (finding := _examine(claim, asked, evidence))]


def features(findings: Sequence[Finding]) -> list[list[float]]:
    """For each claim: the share of its words that are missing, how scattered the rest is, and the answer's drift."""
    drift = math.log1p(sum(len(finding.missing) for finding in findings))
    return [[len(found.missing) / (found.telling + DOUBT), found.scattered, drift] for found in findings]


def _put_as_claim(answer: str, asked: Statement, agrees: bool) -> Statement:
    """A bare yes claims the question, and a bare no denies it."""
    return Statement(answer, [replace(term, negated=not agrees, denied=not agrees) for term in asked.terms])


def _examine(claim: Statement, asked: Statement, evidence: Evidence) -> Finding | None:
    terms = {term.key: term for term in claim.terms if not term.vague or evidence.holds(term)}
    if not terms:
        return None
    near = evidence.nearest(claim)
    # What the question said is no news, unless the claim says nothing else.
    news = [term for key, term in terms.items() if key not in asked.places] or list(terms.values())
    held = max((len(terms.keys() & sentence.places.keys()) for sentence in near), default=0)
    return Finding(
        claim,
        missing=[term.text for term in news if not evidence.holds(term)],
        telling=len(news),
        scattered=(len(terms) - held) / (len(terms) + DOUBT),
        nearest=near[0] if near else None,
        conflict=next(conflicts(claim, asked, evidence, near), None),
    )
