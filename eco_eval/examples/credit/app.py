"""Decides a loan application by adding up the risk points of the policy's clauses."""

from functools import cache
from typing import Any

import yaml

Clause = dict[str, Any]


def decide(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    """Approve or decline, citing each clause that counted. An incomplete application goes to a person."""
    applicant, max_risk = inputs["applicant"], context.serving["max_risk"]
    policy = read_policy(context.serving["policy"])
    if missing := sorted({clause["field"] for clause in policy if applicant.get(clause["field"]) is None}):
        return {"decision": "REFER", "abstained": True, "answer": f"The application lacks: {', '.join(missing)}."}

    counted = [clause for clause in policy if applies(clause, applicant)]
    risk = sum(clause["points"] for clause in counted)
    limit = {"id": "limit", "text": f"Up to {max_risk:g} risk points are approved."}
    return {
        "decision": "APPROVE" if risk <= max_risk else "DECLINE",
        "abstained": False,
        "answer": " ".join([f"Risk points: {risk:g}.", *(clause["text"] for clause in [*counted, limit])]),
        "citations": [{"source": clause["id"], "quote": clause["text"]} for clause in [*counted, limit]],
        "evidence": {clause["id"]: clause["text"] for clause in [*policy, limit]},
    }


def applies(clause: Clause, applicant: dict[str, Any]) -> bool:
    value = applicant[clause["field"]]
    if "over" in clause:
        return value > clause["over"]
    if "under" in clause:
        return value < clause["under"]
    return value == clause["equals"]


@cache
def read_policy(text: str) -> list[Clause]:
    return yaml.safe_load(text)
