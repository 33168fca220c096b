"""Routes a turn in layers, cheapest first: escalation rules, hints, a local classifier, and perhaps one LLM call."""

from pathlib import Path
from typing import Any

from classifier import rank_lanes
from rules import load_rules
from tie_break import ask_llm, follow_hints

HERE = Path(__file__).parent


def route(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    """Only a rule can escalate, so that no guess ever takes up a person's time."""
    query, serving = inputs["query"], context.serving
    rules = load_rules(HERE / serving["rules"])
    if rules.escalates(query):
        return {"lane": "escalation", "layer": "rules"}
    if hinted := follow_hints(query, serving["prompt"]):
        return {"lane": hinted, "layer": "hints"}
    (lane, confidence), (runner_up, second) = rank_lanes(query, HERE / serving["turns"], rules, serving["embeddings"])[
        :2
    ]
    if confidence < serving["min_confidence"]:
        return {"lane": serving["fallback"], "layer": "fallback", "confidence": confidence}
    output = {"lane": lane, "layer": "classifier", "confidence": confidence}
    if confidence - second >= serving["tie_margin"] or not serving["tie_break"] or context.run_mode == "offline":
        return output
    choices = {name: rules.meanings.get(name, name) for name in (lane, runner_up)}
    choice, output["usage"] = ask_llm(query, choices, serving["prompt"], serving["tie_break"])
    return output | {"lane": choice, "layer": "tie_break"} if choice else output
