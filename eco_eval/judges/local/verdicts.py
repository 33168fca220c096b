"""Turns findings into verdicts: a few rules that reject a claim outright, and a count of new words for the rest."""

import math
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import msgspec

from eco_eval.judges.base import Claim
from eco_eval.judges.local.findings import Observation
from eco_eval.judges.local.nli import Opinion

RULED_OUT = 0.2
"""What is left of the confidence in a claim that a rule rejects."""
INVENTED_CLAIM, INVENTED_ANSWER = 0.6, 0.3
"""With this share of its words missing from the contexts, and at least two, it is no paraphrase."""
ENTAILED_WORDS = 1
"""An entailed claim counts for no more new words than this: the rest are taken as paraphrase."""
CONTRADICTED = 0.1
"""The chance of no contradiction below which a lone claim is rejected. Among several, one is often misread."""
WORDS_SHOWN = 6


class Weights(NamedTuple):
    """All that is fitted."""

    cut_off: float
    """The number of new words at which a claim is as likely invented as not."""
    slope: float


WEIGHTS = msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=dict[str, Weights])
"""For each judge. benchmarks/fit_judge.py writes the file."""


class Weighing(NamedTuple):
    """What speaks against one claim."""

    finding: Observation
    blame: float
    ruling: str | None
    """Why a rule rejects it."""


def weigh(findings: Sequence[Observation], opinions: Sequence[Opinion] | None = None) -> list[Weighing]:
    """With `opinions`, a missing word or a conflict counts for less in a claim that the contexts entail."""
    doubts = [1 - each.chance(each.entailment) for each in opinions] if opinions else [1.0] * len(findings)
    missing, telling = sum(len(each.missing) for each in findings), sum(each.telling for each in findings)
    invented = _is_invented(missing, telling)
    rulings = [_ruling(finding, invented, doubt) for finding, doubt in zip(findings, doubts, strict=True)]
    for index, opinion in enumerate(opinions or ()):
        if 1 - opinion.chance(opinion.contradiction) < CONTRADICTED / len(findings) ** 2:
            rulings[index] = rulings[index] or "the contexts contradict it"
    return list(map(Weighing, findings, _blames(findings, doubts), rulings))


def verdict(weighing: Weighing, weights: Weights) -> Claim:
    """A claim is supported when its confidence reaches one half."""
    finding, blame, ruling = weighing
    risk = weights.slope * math.log((1 + blame) / (1 + weights.cut_off))
    confidence = round((RULED_OUT if ruling else 1) / (1 + math.exp(risk)), 4)
    source = (finding.conflict and finding.conflict.source) or finding.nearest
    reason = "" if confidence >= 0.5 else ruling or _lacking(finding)
    return Claim(finding.claim.text, not reason, source.text if source else "", reason, confidence)


def _blames(findings: Sequence[Observation], doubts: Sequence[float]) -> list[float]:
    """For each claim, the new words in it and in all claims that are less suspect.

    Their number in the whole answer is what tells invention from paraphrase. Counted this way, it rejects the worst
    claims first, and only as many as it takes.
    """
    suspicion = [doubt * len(each.missing) / (each.telling + 2) for each, doubt in zip(findings, doubts, strict=True)]
    blames, seen, total = [0.0] * len(findings), set[str](), 0.0
    for index in sorted(range(len(findings)), key=suspicion.__getitem__):
        if keys := findings[index].missing.keys():
            new, doubt = len(keys - seen), doubts[index]
            total += doubt * new + (1 - doubt) * min(new, ENTAILED_WORDS)
            seen |= keys
            blames[index] = total
    return blames


def _ruling(finding: Observation, invented_answer: bool, doubt: float) -> str | None:
    if finding.conflict and (finding.conflict.certain or doubt > 0.5):
        return finding.conflict.reason
    missing = len(finding.missing)
    invented = missing >= max(2, INVENTED_CLAIM * finding.size)
    invented |= invented_answer and _is_invented(missing, finding.telling)
    return _lacking(finding) if invented and doubt > 0.5 else None


def _is_invented(missing: int, telling: int) -> bool:
    return missing == telling or missing >= max(2, INVENTED_ANSWER * telling)


def _lacking(finding: Observation) -> str:
    return f"not in the contexts: {', '.join(list(finding.missing.values())[:WORDS_SHOWN])}"
