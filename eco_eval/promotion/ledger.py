"""The store's record of an ecosystem's registry: what holds each stage, and every move. MLflow's aliases mirror it."""

import os
import re
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from eco_eval.errors import BadInput
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock

Stage = Literal["dev", "staging", "prod"]
STAGES: tuple[Stage, ...] = ("dev", "staging", "prod")


class Release(msgspec.Struct):
    """A candidate that has an MLflow model version."""

    version: int
    candidate: str
    hash: str
    system: str
    evaluation: str
    quality: float
    serving: dict[str, Any]
    terms: dict[str, str] = {}
    """The thresholds, metrics and rules that it was promoted under."""
    peaks: dict[str, str] = {}
    """For each metric or slice that has fallen within its tolerance, the earlier champion's evaluation."""


def _user() -> str:
    return os.environ.get("GITHUB_ACTOR") or os.environ.get("USER") or os.environ.get("USERNAME") or "unknown"


class Move(msgspec.Struct, kw_only=True):
    """One line of the history."""

    at: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    by: str = msgspec.field(default_factory=_user)
    action: Literal["promote", "refuse", "rollback"]
    stage: Stage | None
    version: int | None = None
    candidate: str
    evaluation: str | None
    quality: float | None
    reasons: list[str]
    override: str | None = None
    replaced: int | None = None
    """The version that held production before."""
    changes: list[str] = []
    """What had changed about the cases, thresholds, metrics and rules since the champion's promotion."""
    attempt: int | None = None
    """Which try at beating that champion this was."""

    def repeats(self, other: "Move") -> bool:
        """Whether it is the same decision on the same evidence."""
        return all(
            getattr(self, name) == getattr(other, name) for name in ("action", "stage", "candidate", "evaluation")
        )


class Ledger(msgspec.Struct):
    """Which version holds each stage, and every move. It is changed only under `lock_name`, and in one write."""

    name: str
    stages: dict[Stage, int] = {}
    releases: dict[int, Release] = {}
    champions: list[int] = []
    """Every version that has held production and was not withdrawn, oldest first."""
    withdrawn: list[str] = []
    """The systems that were rolled back."""
    moves: list[Move] = []
    moving: bool = False
    """True while aliases are being moved. If still true, a promotion crashed; restore the aliases."""

    @property
    def champion(self) -> Release | None:
        return self.holder("prod")

    @property
    def has_held_prod(self) -> set[int | None]:
        return {move.version for move in self.moves if move.stage == "prod"}

    def changed_champion(self, seen: int | None) -> str | None:
        """Says so if the champion is not the version that someone saw. 0 stands for no champion, and None for any."""
        if seen is None or seen == (now := self.champions[-1] if self.champions else 0):
            return None
        return f"version {now} has become the champion since you looked" if now else "there is no champion"

    def restored_for(self, version: int) -> Release | None:
        """The release that took this one's place when it was last rolled back."""
        moves = (move for move in reversed(self.moves) if move.action == "rollback")
        return next(
            (self.releases[move.version or 0] for move in moves if was_withdrawn(version) in move.reasons), None
        )

    def holder(self, stage: Stage) -> Release | None:
        return self.releases[self.stages[stage]] if stage in self.stages else None

    def save(self, store: Store) -> None:
        store.save(ledger_key(self.name), self)


def was_withdrawn(version: int) -> str:
    """The words with which a rollback's record says that this version was withdrawn."""
    return f"version {version} was withdrawn"


def read_ledger(store: Store, name: str) -> Ledger:
    """The ecosystem's ledger, which is empty before the first promotion."""
    return store.find(ledger_key(name), Ledger) or Ledger(name)


def ledger_key(name: str) -> str:
    return Key.LEDGER(_checked(name))


def lock_name(name: str) -> str:
    return Lock.LEDGER(_checked(name))


def _checked(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise BadInput(f"{name!r} is not an ecosystem's name. Give the `name` from its ecosystem.yaml.")
    return name
