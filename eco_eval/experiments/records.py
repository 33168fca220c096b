"""What each experiment stores and returns. It is only advice: the gate uses none of it."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from eco_eval.providers.session import Usage
from eco_eval.results.scorecard import Slice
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
    lower_is_better: bool = False
    outputs: dict[str, list[str | None]] = {}
    """For the first cases of `grid`, the beginning of each variant's first output."""


def latest_sweep(store: Store, ecosystem: str) -> Sweep | None:
    keys = store.keys(Key.SWEEP.folder(ecosystem))
    return store.load(keys[-1], Sweep) if keys else None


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


class Attempt(msgspec.Struct):
    """One prompt that the proposer wrote, and how far it got."""

    prompt: str
    fate: Literal["rejected", "dropped", "finalist", "winner"]
    why: str = ""
    """Why it was rejected unscored."""
    score: float | None = None
    """Its score on the first `cases` of the training split. That is inflated by the search, so it proves nothing."""
    cases: int = 0


class Lift(msgspec.Struct):
    """The winner against the served prompt, on the test split."""

    cases: int
    served: float
    proposed: float
    gain: float
    """Above 0 is better, also where the metric is better lower."""
    interval: tuple[float, float] | None
    p_value: float
    """One-sided."""
    p_needed: float
    """Smaller with each search that has read this test split against this prompt."""
    detectable: float
    fixed: list[str]
    broken: list[str]

    @property
    def interval_text(self) -> str:
        return f"{self.interval[0]:+.3f} to {self.interval[1]:+.3f}" if self.interval else "unknown"


class PromptProposal(msgspec.Struct):
    """The result of a search. Only a recommended one is put in MLflow."""

    recommended: bool
    headline: str
    """The verdict and its reason, in one sentence."""
    id: str
    ecosystem: str
    created: datetime
    key: str
    """Where the prompt is in `serving`."""
    metric: str
    served: str
    prompt: str | None
    """The winner. None, as is `lift`, when no proposal got as far as the test split."""
    diff: str
    lift: Lift | None
    splits: dict[str, int]
    attempts: list[Attempt]
    usage: dict[str, Usage]
    notes: list[str]
    uri: str | None = None
    """In MLflow's prompt registry."""


def list_proposals(store: Store, ecosystem: str) -> list[PromptProposal]:
    """The result of every finished search, newest first."""
    found = (store.load(key, PromptProposal) for key in store.keys(Key.PROMPT_PROPOSAL.folder(ecosystem)))
    return sorted(found, key=lambda proposal: proposal.created, reverse=True)
