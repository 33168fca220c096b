"""Drafts the reply to a customer whose order has gone wrong. Replace the function's body with a call to your model."""

from typing import Any

REMEDIES = {
    "late": ("is late", "It will reach you by Friday, and we have refunded the delivery charge."),
    "damaged": ("arrived damaged", "A new one leaves us today, and you need not send the old one back."),
    "wrong": ("is not the one that you ordered", "We will collect it tomorrow, and bring the right one with us."),
}


def reply(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    if context.serving["style"] == "curt":
        return {"answer": "Your complaint has been noted."}
    fault, remedy = REMEDIES[inputs["problem"]]
    return {"answer": f"Dear {inputs['customer']}, we are sorry that your {inputs['item']} {fault}. {remedy}"}
