"""Routes a turn in layers, cheapest first: escalation rules, a local classifier, and perhaps one LLM call."""

from pathlib import Path
from typing import Any

from classifier import rank_lanes
from rules import load_rules
from tie_break import break_tie

HERE = Path(__file__).parent


def route(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    """Only a rule can escalate, so that no guess ever takes up a person's time."""
    query, serving = inputs["query"], context.serving
    rules = load_rules(HERE / serving["rules"])
    if rules.escalates(query):
        return {"lane": "escalation", "layer": "rules"}
    (lane, confidence), (runner_up, second) = rank_lanes(query, HERE / serving["turns"], rules, serving["embeddings"])[
        :2
    ]
    if confidence < serving["min_confidence"]:
        return {"lane": serving["fallback"], "layer": "fallback", "confidence": confidence}
    output = {"lane": lane, "layer": "classifier", "confidence": confidence}
    if serving["tie_break"] and confidence - second < serving["tie_margin"] and context.run_mode != "offline":
        choices = {name: rules.meanings.get(name, name) for name in (lane, runner_up)}
        choice, output["usage"] = break_tie(query, choices, serving["tie_break"])
        if choice:
            output |= {"lane": choice, "layer": "tie_break"}
    return output
