"""Where trials come from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import msgspec

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.run.conversations import Conversations, as_recorded
from eco_eval.spec.config import MAX_ERROR_RATE
from eco_eval.targets.base import Context
from eco_eval.workers.calls import Done


@runtime_checkable
class TakesMany(Protocol):
    """A target that starts calls without blocking, and keeps to the session's concurrency and timeout by itself."""

    @property
    def room(self) -> int:
        """How many calls it wants to have been given and not yet reported."""

    def submit(self, calls: list[tuple[dict[str, Any], Context, Done]]) -> None:
        """Start these calls. The inputs are the cases' own, and must not be changed."""


@dataclass(frozen=True)
class Source:
    """Gives the output for a case. The engine calls it from many threads, and it keeps to the timeout itself."""

    call: Callable[[Case, Context], Any]
    run_mode: str
    max_error_rate: float = MAX_ERROR_RATE
    """The share of its trials that may be interrupted through no fault of the system."""
    takes_many: TakesMany | None = None
    """A quicker way than `call`, for the cases that are not conversations."""
    spends: bool = True
    """Whether what an output cost is spent by asking for it. A recorded one was paid for long ago."""


def target_source(plan: Plan, session: Session, run_mode: str | None = None) -> Source:
    """The system under test. Each call gets its own copy of the case's inputs, and never sees what is expected."""
    target, encode, decode = plan.target.connect(session), msgspec.json.encode, msgspec.json.decode
    conversations, settings = Conversations(plan, session, target), plan.settings

    def call(case: Case, context: Context) -> Any:
        if not case.conversation:
            return target(decode(encode(case.inputs)), context)
        if not plan.target.takes_turns:
            return as_recorded(case, target(case.inputs, context))
        return conversations.hold(case, context)

    takes_many = target if isinstance(target, TakesMany) else None
    return Source(call, run_mode or settings.run_mode, settings.max_error_rate, takes_many, plan.target.takes_turns)
