"""Turns findings into verdicts."""

import json
import math
from collections.abc import Sequence
from importlib.resources import files

from eco_eval.judges.base import Claim
from eco_eval.judges.local.findings import Finding

WEIGHTS: dict[str, list[float]] = json.loads(files(__package__).joinpath("weights.json").read_text(encoding="utf-8"))
"""For each judge, an intercept and one weight for each feature. benchmarks/fit_judge.py writes the file."""
RULED_OUT = 0.2
"""What is left of the confidence in a claim that a rule rejects."""
WORDS_SHOWN = 6


def verdicts(findings: Sequence[Finding], features: Sequence[list[float]], weights: Sequence[float]) -> list[Claim]:
    """A claim is supported when its confidence reaches one half."""
    claims = []
    for finding, values, rejected in zip(findings, features, ruled_out(findings), strict=True):
        risk = weights[0] + sum(weight * value for weight, value in zip(weights[1:], values, strict=True))
        confidence = round((RULED_OUT if rejected else 1) / (1 + math.exp(risk)), 4)
        source = (finding.conflict and finding.conflict.source) or finding.nearest
        reason = "" if confidence >= 0.5 else _reason(finding)
        claims.append(Claim(finding.claim.text, not reason, source.text if source else "", reason, confidence))
    return claims


def ruled_out(findings: Sequence[Finding]) -> list[bool]:
    """Claims that no weighing may pass: a conflict, no evidence, or missing words in an answer made mostly of them."""
    invented = 2 * sum(len(finding.missing) for finding in findings) > sum(finding.telling for finding in findings)
    return [bool(finding.conflict or (invented and finding.missing)) for finding in findings]


def _reason(finding: Finding) -> str:
    if finding.conflict:
        return finding.conflict.reason
    if finding.missing:
        return f"not in the contexts: {', '.join(finding.missing[:WORDS_SHOWN])}"
    return "its words are in the contexts, but no passage says this"
