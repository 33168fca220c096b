"""The `routing` block."""

from typing import Any

from pydantic import Field, JsonValue

from eco_eval.spec.validation import Options

LANE = "lane"


class RoutingConfig(Options):
    """The modes of a router, to be scored side by side."""

    modes: dict[str, dict[str, JsonValue] | None] = Field(min_length=1, max_length=32)
    """Each mode's overrides of `serving`, cheapest first."""
    golden_set: str | None = None
    """By default the evaluation's, or else cases.jsonl."""
    field: str = Field(LANE, min_length=1)
    """Where the lane is, in the output and in a case's expected."""


def lane_metric(field: str) -> dict[str, Any]:
    """The entry of `metrics` that scores a router."""
    return {"id": "accuracy", "scorer": "categorical", "field": field}
