"""Says which team should take a question. Replace the function's body with a call to your own system."""

from typing import Any

KEYWORDS = {
    "billing": ("invoice", "charge", "refund", "pay", "price"),
    "account": ("password", "sign in", "email", "account"),
    "technical": ("error", "crash", "slow", "load", "install"),
}


def answer(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    """`inputs` is one case's inputs, and `context.serving` is the `serving` block of ecosystem.yaml."""
    question = inputs["question"].lower()
    teams = (team for team, words in KEYWORDS.items() if any(word in question for word in words))
    return {"answer": next(teams, context.serving["fallback"])}
