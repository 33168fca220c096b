"""Reads an order out of a customer's message. Replace the function's body with a call to your own system."""

import re
from typing import Any

PRODUCTS = ("chair", "desk", "lamp", "shelf", "cabinet", "monitor", "whiteboard")
NUMBERS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
COUNTED = re.compile(rf"\b(\d+|{'|'.join(NUMBERS)}) (?:x )?([a-z]+)")


def extract(inputs: dict[str, Any], context: Any) -> dict[str, Any]:
    message, items = inputs["message"], []
    for count, noun in COUNTED.findall(message.lower()):
        product = noun.replace("shelves", "shelf").removesuffix("s")
        if product in PRODUCTS or context.serving["any_product"]:
            items.append({"product": product, "quantity": NUMBERS.get(count) or int(count)})
    reference, budget = re.search(r"PO-\d+", message), re.search(r"\$[\d,]*\d(\.\d\d)?", message)
    return {"order": {"reference": reference and reference[0], "budget": budget and budget[0], "items": items}}
