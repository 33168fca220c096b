"""What the calls of one piece of work share: limits, the cache and the bill."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, get_args

import msgspec

from eco_eval.errors import CannotMeasure
from eco_eval.messages import Message
from eco_eval.store import Store
from eco_eval.workers.calls import Function
from eco_eval.workers.user_code import UserCode

if TYPE_CHECKING:
    from eco_eval.providers.pacer import Pace, Slots

Role = Literal["target", "judge", "proposer", "simulator"]
CONFIGURED, REPORTED, UNKNOWN = "configured", "reported", "unknown"


class Usage(msgspec.Struct):
    """What one role used."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    models: set[str] = set()
    """The models that actually replied."""
    notes: set[str] = set()
    """What a reviewer should know, such as a setting that the provider refused."""
    cached_tokens: int = 0
    """Those of the input tokens that the provider read from its cache."""
    prices: set[str] = set()
    """Where the cost comes from: `CONFIGURED`, `REPORTED` or an entry of the list. `UNKNOWN` if it has gaps."""
    reused: int = 0
    """Replicates that were given a recorded output which another replicate had too."""

    @property
    def known_cost(self) -> float | None:
        """The cost, if it covers every call."""
        return self.cost if self.prices and UNKNOWN not in self.prices else None

    def add(self, other: "Usage") -> None:
        self.calls += other.calls
        self.cached += other.cached
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cost += other.cost
        self.models |= other.models
        self.notes |= other.notes
        self.cached_tokens += other.cached_tokens
        self.prices |= other.prices
        self.reused += other.reused


class Meter:
    """Adds up usage across threads, and holds the budget."""

    def __init__(self, max_cost: float | None = None) -> None:
        self.max_cost = max_cost
        self.ceiling: Usage | None = None
        """The calls and cost left to a run that the sensor started. Unlike `max_cost`, it needs no prices."""
        self.usage: dict[Role, Usage] = {role: Usage() for role in get_args(Role)}
        self._turn = threading.Lock()

    def record(self, role: Role, usage: Usage) -> None:
        with self._turn:
            self.usage[role].add(usage)

    @property
    def spent(self) -> float:
        return sum(usage.cost for usage in self.usage.values())

    @property
    def calls(self) -> int:
        return sum(usage.calls for usage in self.usage.values())

    def check_budget(self) -> None:
        """Call before each paid call. Calls already in flight still finish, and are kept."""
        if self.max_cost is not None and self.spent >= self.max_cost:
            raise CannotMeasure(Message("budget", f"Stopped at max_cost, with {self.spent:.4g} spent.", "repeat"))
        if self.ceiling and (self.spent >= self.ceiling.cost or self.calls >= self.ceiling.calls):
            limit = "max_cost" if self.spent >= self.ceiling.cost else "max_calls"
            raise CannotMeasure(
                Message("budget", f"Stopped at evaluation.sensor.{limit}, which you can raise.", "resume")
            )


@dataclass
class Session:
    """The limits, cache and bill that the calls of one piece of work share.

    Use it as a context manager. Clients register what must be closed or flushed on `closing`.
    """

    folder: Path
    cache: Store | None = None
    """Where judge replies are kept. None asks afresh."""
    concurrency: int = 16
    timeout: float = 60
    shards: int = 1
    """How many workers share each provider's rate limit."""
    replicates: int | None = None
    """The most replicates that a full run will ask for. None for previews and other work that gives no verdict."""
    judge_revision: str | None = None
    """The model that answers under the judge's name today. It is part of every cache key."""
    meter: Meter = field(default_factory=Meter)
    quotas: "dict[object, tuple[Slots, Pace]]" = field(default_factory=dict)
    """The slots and pace of each endpoint. A target and a judge that call the same model there share them."""
    code: UserCode | None = None
    """The ecosystem's own code, whose processes last at least as long as the session."""
    closing: ExitStack = field(default_factory=ExitStack)

    @property
    def user_code(self) -> UserCode:
        assert self.code is not None, "only a plan's session can call the ecosystem's code"
        return self.code

    def function(self, reference: str) -> Function:
        """One of the system's functions, within this session's concurrency and timeout."""
        return self.user_code.function(reference, self.concurrency, self.timeout)

    def __enter__(self) -> Self:
        if self.code:
            self.closing.enter_context(self.code)
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.close()
