"""The store's record of an ecosystem's releases: what holds each stage, and every move. MLflow holds a copy of it."""

import getpass
import os
import re
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from eco_eval.errors import BadInput
from eco_eval.messages import Message
from eco_eval.store import Store
from eco_eval.store.keys import Key, Lock

Stage = Literal["dev", "staging", "prod"]
STAGES: tuple[Stage, ...] = ("dev", "staging", "prod")


class Release(msgspec.Struct):
    """A candidate that has a model version."""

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
    is_identifiable: bool = True
    """False if its `system` was hashed in a way that matches none today."""
    copy: int | None = None
    """Its number in MLflow since it was deleted there and rebuilt. MLflow never gives out a number twice."""

    @property
    def in_mlflow(self) -> int:
        return self.copy or self.version


class Check(Message):
    """One ground of a move. Its kind is a finding's, a caveat's, or that of a rule of promotion, rollback or repair."""

    passed: bool = True


def _user() -> str:
    try:
        return os.environ.get("GITHUB_ACTOR") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


class Move(msgspec.Struct, kw_only=True):
    """One line of the history."""

    at: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    by: str = msgspec.field(default_factory=_user)
    action: Literal["promote", "refuse", "rollback", "repair"]
    stage: Stage | None = None
    version: int | None = None
    candidate: str = ""
    evaluation: str | None = None
    quality: float | None = None
    checks: list[Check] = []
    reasons: list[str] = []
    """The checks, as the terminal words them."""
    override: str | None = None
    reason: str | None = None
    """Why the person rolled back."""
    replaced: int | None = None
    """The version that held production before."""
    withdrawn: list[int] = []
    changes: list[str] = []
    """What had changed about the cases, thresholds, metrics and rules since the champion's promotion."""
    attempt: int | None = None
    """Which try at beating that champion this was."""
    warnings: list[Message] = []
    """Why MLflow does not show the move yet. They are not kept in the history."""

    def __post_init__(self) -> None:
        self.reasons = [check.text for check in self.checks]

    @classmethod
    def about(cls, champion: Release | None, **fields: Any) -> "Move":
        """A rollback or a repair, after which this release is the champion."""
        if champion:
            fields |= {name: getattr(champion, name) for name in ("version", "candidate", "evaluation", "quality")}
        return cls(stage="prod" if champion else None, **fields)

    @property
    def label(self) -> str:
        labels = {"refuse": "refused", "rollback": "rolled back", "repair": "repaired"}
        return labels.get(self.action, f"to {self.stage}")

    def repeats(self, other: "Move") -> bool:
        """Whether it is the same decision on the same evidence."""
        return all(
            getattr(self, name) == getattr(other, name) for name in ("action", "stage", "candidate", "evaluation")
        )

    def applied_to(self, stages: dict[Stage, int]) -> dict[Stage, int]:
        """What holds each stage after this move."""
        if self.action == "promote" and self.stage and self.version:
            return stages | dict.fromkeys(STAGES[: STAGES.index(self.stage) + 1], self.version)
        return {stage: self.version or held if held in self.withdrawn else held for stage, held in stages.items()}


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
    """Whether MLflow may differ because a move was under way. The next command to open MLflow puts that right."""
    last_copy: int = 0
    """The highest number that a copy has had."""

    @property
    def champion(self) -> Release | None:
        return self.holder("prod")

    @property
    def has_held_prod(self) -> set[int | None]:
        return {move.version for move in self.moves if move.stage == "prod"}

    @property
    def aliases(self) -> dict[Stage, int]:
        """The stages, by MLflow's numbers."""
        return {stage: self.releases[version].in_mlflow for stage, version in self.stages.items()}

    @property
    def next_number(self) -> int:
        """No lower number may go to a new version in MLflow, since people know it as another's."""
        return max([self.last_copy, *self.releases]) + 1

    def holder(self, stage: Stage) -> Release | None:
        return self.releases[self.stages[stage]] if stage in self.stages else None

    def numbered(self, number: int) -> Release | None:
        """The release that has this number, here or in MLflow."""
        return next((each for each in self.releases.values() if number in (each.version, each.copy)), None)

    def is_reviewed(self, position: int, move: Move) -> bool:
        """Whether this move's evidence is logged. A former champion that falls short keeps what it won with."""
        had_won = any(each.version == move.version and each.stage == "prod" for each in self.moves[:position])
        return move.action == "promote" and (move.stage == "prod" or not had_won)

    def reviewed_moves(self, version: int) -> list[int]:
        """Their positions."""
        return [at for at, move in enumerate(self.moves) if move.version == version and self.is_reviewed(at, move)]

    def changed_champion(self, seen: int | None) -> str | None:
        """Says so if the champion is not the version that someone saw. 0 stands for no champion, and None for any."""
        if seen is None or (self.champion and seen in (self.champion.version, self.champion.copy)):
            return None
        if self.champion:
            return f"version {self.champion.version} has become the champion since you looked"
        return "there is no champion" if seen else None

    def restored_for(self, version: int) -> Release | None:
        """The release that took this one's place when it was last rolled back."""
        rollbacks = (move for move in reversed(self.moves) if version in move.withdrawn)
        return next((self.releases[move.version or 0] for move in rollbacks), None)

    def save(self, store: Store) -> None:
        store.save(ledger_key(self.name), self)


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
