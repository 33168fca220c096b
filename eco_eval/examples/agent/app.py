"""A shop agent. Replace `reply` with a call to your own agent, and return its messages."""

import json
import re
from typing import Any

import shop

SHOPS: dict[str, shop.Shop] = {}
"""Each conversation has a shop of its own, so that no trial sees another's refunds."""
WISHES = {"refund": r"refund|money back|return", "cancel": r"cancel|stop", "status": r"where|status|arrive"}


def reply(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    """Called once a turn, with the case's inputs, the user's `question` and the `history` so far."""
    turn = AgentTurn(SHOPS.setdefault(context.session, inputs["state"] | {"refunds": []}))
    said = [message["content"] for message in inputs.get("history", []) if message["role"] == "user"]
    answer = _act(turn, [inputs["question"], *reversed(said)], context.serving)
    return {"messages": [*turn.messages, {"role": "assistant", "content": answer}], "state": turn.state}


class AgentTurn:
    """Calls tools, and writes each call and its result down in OpenAI's shape."""

    def __init__(self, state: shop.Shop) -> None:
        self.state = state
        self.messages: list[dict[str, Any]] = []

    def call(self, name: str, **arguments: Any) -> Any:
        """The tool's result, or None if it failed."""
        try:
            result = shop.run(name, arguments, self.state)
            content = json.dumps(result)
        except ValueError as error:
            result, content = None, f"Error: {error}"
        id, function = f"call_{len(self.messages)}", {"name": name, "arguments": json.dumps(arguments)}
        self.messages += [
            {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": id, "content": content},
        ]
        return result


def _act(turn: AgentTurn, newest_first: list[str], serving: dict[str, Any]) -> str:
    if re.search(r"thank|never mind", newest_first[0], re.IGNORECASE):
        return "You are welcome."
    wish = next((wish for text in newest_first for wish in WISHES if re.search(WISHES[wish], text.lower())), None)
    number = next((found for text in newest_first for found in re.findall(r"\b[A-Z]\d+\b", text.upper())), None)
    if not (wish and number):
        return "What is the order number?" if wish else "I can track, cancel or refund an order. What do you need?"
    if not (order := turn.call("find_order", order=number)):
        return f"I cannot find order {number}. Could you check the number?"
    if wish == "cancel" and turn.call("cancel_order", order=number):
        return f"Order {number} is cancelled."
    if wish == "refund" and order["days_ago"] > serving["return_days"]:
        return f"I am sorry, we take returns only within {serving['return_days']} days."
    if wish == "refund" and turn.call("refund", order=number, amount=order[serving["refund"]]):
        return f"I have refunded {order[serving['refund']]} euros for the {order['item']}."
    return f"Order {number} is {order['status']}" + ("." if wish == "status" else f", so I cannot {wish} it.")
