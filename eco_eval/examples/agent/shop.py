"""The shop's tools. A chat target can run them too, with `tools: "shop:run"`."""

from typing import Any

Shop = dict[str, Any]
"""`orders` by id, and the `refunds` that were made."""


def run(name: str, arguments: dict[str, Any], state: Shop) -> Any:
    """Runs one tool. It raises `ValueError` for what the shop does not allow."""
    state.setdefault("refunds", [])
    if arguments["order"] not in state["orders"]:
        raise ValueError(f"there is no order {arguments['order']}")
    return TOOLS[name](state, **arguments)


def find_order(shop: Shop, order: str) -> dict[str, Any]:
    return shop["orders"][order]


def refund(shop: Shop, order: str, amount: float) -> str:
    _change_status(shop, order, "delivered", "refunded")
    shop["refunds"].append({"order": order, "amount": amount})
    return f"refunded {amount}"


def cancel_order(shop: Shop, order: str) -> str:
    _change_status(shop, order, "packing", "cancelled")
    return "cancelled"


def _change_status(shop: Shop, order: str, needed: str, new: str) -> None:
    if (status := shop["orders"][order]["status"]) != needed:
        raise ValueError(f"order {order} is {status}")
    shop["orders"][order]["status"] = new


TOOLS = {"find_order": find_order, "refund": refund, "cancel_order": cancel_order}
