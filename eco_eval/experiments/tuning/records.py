"""What a prompt search stores and returns."""

from datetime import datetime
from typing import Literal

import msgspec

from eco_eval.providers.session import Usage
from eco_eval.store import Store
from eco_eval.store.keys import Key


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
