"""What a sweep stores and returns."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from eco_eval.store import Store
from eco_eval.store.keys import Key


class VariantResult(msgspec.Struct):
    """How one variant did."""

    name: str
    overrides: dict[str, Any]
    """The keys that it changes, as the config writes them."""
    serving: dict[str, Any]
    """Its whole serving config."""
    quality: float | None
    """On the cases that it was tried on, which for a dropped variant may be few."""
    metrics: dict[str, float]
    cost: float | None
    """Of one call, on average."""
    latency: float
    calls: int
    cases: int
    status: Literal["recommended", "unbeaten", "dropped", "failed", "blocked"]
    why: str = ""


class Sweep(msgspec.Struct):
    """The result of a sweep. It is only advice: the gate does not use it."""

    variants: list[VariantResult]
    recommended: dict[str, Any] | None
    """The overrides of the cheapest variant that could ship and that none beats. None if no variant could ship."""
    headline: str
    adopt: list[str]
    """The way to make the recommended variant the candidate."""
    ecosystem: str
    candidate: str
    metric: str
    calls: int
    full_grid_calls: int
    grid: dict[str, list[float | None]]
    """For each case, each variant's quality. The cases on which they differ most come first."""
    created: datetime
    notes: list[str] = []


def latest_sweep(store: Store, ecosystem: str) -> Sweep | None:
    keys = store.keys(Key.SWEEP.folder(ecosystem))
    return store.load(keys[-1], Sweep) if keys else None
