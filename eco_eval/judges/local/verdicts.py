"""Turns findings into verdicts: a conflict rejects a claim outright, and fitted weights decide the rest."""

import math
from importlib.resources import files
from typing import NamedTuple

import msgspec

from eco_eval.judges.base import Claim
from eco_eval.judges.local.findings import Observation

RULED_OUT = 0.2
"""What is left of the confidence in a claim with a conflict."""
UNSUSPECTED, STEEPNESS = -2.0, 1.5
"""In log odds: the most risk in a claim with nothing against it, and how fast risk grows with an answer's new words."""
UNKNOWN_LANGUAGE = 0.6
"""How suspect a new word is outside English, where nobody counted which words paraphrases bring in."""
SHORT_CLAIM, SHORT_ANSWER, LONG_ANSWER = 6, 25, 80
"""In terms. An answer gets no more lenient past the last, so that padding cannot hide an invention."""
WORDS_SHOWN = 6


class Signs(NamedTuple):
    """What speaks for a claim being invented. Each has one fitted weight."""

    new_share: float
    strangest_word: float
    new_clause: float
    """The words of a clause that has nothing from the contexts."""
    edited_copy: float
    """A short claim of a short answer copies one sentence, except for one word."""
    linked: float
    separated: float
    announces: float
    answer_length: float
    bias: float = 1.0


class Weights(msgspec.Struct):
    """All that is fitted. benchmarks/fit_judge.py writes it."""

    signs: Signs
    allowed_words: float
    """The number of new words in a whole answer at which it is as likely to be unfaithful as not."""
    paraphrases: dict[str, int]
    """For an English stem, the number of source texts whose faithful answers brought it in."""


WEIGHTS = msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=Weights)


class Reading(NamedTuple):
    """An answer's claims, compared with its contexts."""

    findings: list[Observation]
    english: bool
    retelling: bool
    """A summary, or text written from a record, needs new words: their number says nothing there."""
    doubts: list[float]
    """For each claim, the chance that the contexts do not entail it. It is 1 without an entailment model."""


def verdicts(reading: Reading, weights: Weights, cut_off: float = 0.5) -> list[Claim]:
    """A claim is supported when it has no conflict and its confidence reaches the cut-off."""
    claims, signs = [], signs_of(reading, weights.paraphrases)
    for finding, doubt, own, blame in zip(reading.findings, reading.doubts, signs, blames(reading), strict=True):
        risk = sum(map(math.prod, zip(own, weights.signs, strict=True)))
        if doubt <= 0.5 or not (finding.missing or finding.separated):
            risk = min(risk, UNSUSPECTED)
        if blame and not reading.retelling:
            risk = max(risk, STEEPNESS * math.log(blame / weights.allowed_words))
        conflict = finding.conflict if finding.conflict and (finding.conflict.certain or doubt > 0.5) else None
        confidence = round((RULED_OUT if conflict else 1) / (1 + math.exp(risk)), 4)
        reason = conflict.reason if conflict else "" if confidence >= cut_off else _lacking(finding)
        source = (conflict and conflict.source) or finding.nearest
        claims.append(Claim(finding.claim.text, not reason, source.text if source else "", reason, confidence))
    return claims


def signs_of(reading: Reading, paraphrases: dict[str, int]) -> list[Signs]:
    """A new word counts for less the more often faithful answers bring it in."""
    signs, length = [], min(sum(each.telling for each in reading.findings), LONG_ANSWER)
    for each in reading.findings:
        new = {key: 1 / (1 + paraphrases.get(key, 0)) if reading.english else UNKNOWN_LANGUAGE for key in each.missing}
        total, strangest = sum(new.values()), max(new.values(), default=0)
        clause = max((sum(map(new.__getitem__, keys)) for keys in each.clauses if keys <= new.keys()), default=0)
        copied = len(each.claim.places.keys() & each.nearest.places.keys()) if each.nearest else 0
        edited = len(new) == 1 and copied == each.size - 1 < SHORT_CLAIM and length <= SHORT_ANSWER
        words = total / (each.size + 1), strangest, math.log1p(clause), math.sqrt(total) if edited else 0
        pairs = math.log1p(each.linked), each.separated
        signs.append(Signs(*words, *pairs, each.claim.ending == ":", math.log1p(length)))
    return signs


def blames(reading: Reading) -> list[float]:
    """For each claim, the new words in it and in all claims that are less suspect.

    Counted this way, too many in the whole answer reject the worst claims first, and only as many as it takes.
    An entailed claim counts for one new word at most.
    """
    findings, doubts = reading.findings, reading.doubts
    suspicion = [doubt * len(each.missing) / (each.telling + 2) for each, doubt in zip(findings, doubts, strict=True)]
    blamed, seen, total = [0.0] * len(findings), set[str](), 0.0
    for index in sorted(range(len(findings)), key=suspicion.__getitem__):
        if keys := findings[index].missing.keys():
            new = len(keys - seen)
            total += doubts[index] * new + (1 - doubts[index]) * min(new, 1)
            seen |= keys
            blamed[index] = total
    return blamed


def _lacking(finding: Observation) -> str:
    words = ", ".join(list(finding.missing.values())[:WORDS_SHOWN])
    return f"not in the contexts: {words}" if words else "the contexts have these words, but never together"
