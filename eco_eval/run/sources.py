"""Where trials come from."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.run.conversations import Conversations, as_recorded
from eco_eval.spec.config import MAX_ERROR_RATE
from eco_eval.targets.base import Context


@dataclass(frozen=True)
class Source:
    """Gives the output for a case. The engine calls it from many threads, or on an event loop if it is async."""

    call: Callable[[Case, Context], Any]
    run_mode: str
    is_async: bool = False
    keeps_time: bool = True
    """Whether it enforces the session's timeout itself. If not, the engine does."""
    max_error_rate: float = MAX_ERROR_RATE
    """The share of its trials that may be interrupted through no fault of the system."""


def target_source(plan: Plan, session: Session, run_mode: str | None = None) -> Source:
    """The system under test. Each call gets its own copy of the case's inputs, and never sees what is expected."""
    target, encode, decode = plan.target.connect(session), msgspec.json.encode, msgspec.json.decode
    conversations, is_async = Conversations(plan, session, target), inspect.iscoroutinefunction(target)

    def call(case: Case, context: Context) -> Any:
        if not case.conversation:
            return target(decode(encode(case.inputs)), context)
        if not plan.target.takes_turns:
            return as_recorded(case, target(case.inputs, context))
        return conversations.hold_async(case, context) if is_async else conversations.hold(case, context)

    settings = plan.settings
    return Source(call, run_mode or settings.run_mode, is_async, plan.target.keeps_time, settings.max_error_rate)
