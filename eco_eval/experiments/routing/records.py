"""What a routing evaluation stores and returns: the fields of routing_eval.json."""

from datetime import datetime

import msgspec

from eco_eval.results.scorecard import Slice
from eco_eval.store import Store
from eco_eval.store.keys import Key


class Lane(msgspec.Struct):
    """Counts are of turns, averaged over the replicates."""

    precision: float | None
    """None when nothing was routed here."""
    recall: float | None
    """None when nothing belongs here."""
    turns: float
    routed: float


class Mode(msgspec.Struct):
    """The router under one set of overrides."""

    accuracy: float
    """Any acceptable lane counts as right."""
    band: float
    interval: tuple[float, float]
    strict_accuracy: float
    """Only the first acceptable lane counts."""
    cost: float
    """Of one turn, on average."""
    marginal_cost: float
    """Of one turn, above the cheapest mode."""
    model_share: float
    """The share of turns that needed a model."""
    latency: float
    """Seconds a turn, on average."""
    latency_p95: float
    marginal_latency: float
    errors: int
    lanes: dict[str, Lane]
    confusion: dict[str, dict[str, float]]
    """Turns by expected lane, then by the lane they were sent to."""
    slices: dict[str, dict[str, Slice]]
    misrouted: dict[str, str]
    """Case name to what went wrong."""


class Pair(msgspec.Struct):
    """Two modes on the same turns."""

    cheaper: str
    dearer: str
    difference: float
    """In accuracy, dearer minus cheaper."""
    interval: tuple[float, float] | None
    p_value: float
    """One-sided, for the mode that is ahead, and corrected for the number of modes."""
    detectable: float
    winner: str | None
    """None is a tie."""


class RoutingReport(msgspec.Struct):
    """Every mode, side by side."""

    modes: dict[str, Mode]
    recommended: str
    headline: str
    """The recommendation and its reason, in one sentence."""
    pairs: list[Pair]
    ecosystem: str
    golden_set: str
    turns: int
    replicates: int
    created: datetime
    notes: list[str]


def latest_report(store: Store, ecosystem: str) -> RoutingReport | None:
    """None until `routing` has run."""
    return store.find(Key.ROUTING(ecosystem), RoutingReport)
