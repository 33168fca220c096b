"""Where trials come from."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session
from eco_eval.targets.base import Context


@dataclass(frozen=True)
class Source:
    """Gives the output for a case. The engine calls it from many threads, or on an event loop if it is async."""

    call: Callable[[Case, Context], Any]
    run_mode: str
    is_async: bool = False
    keeps_time: bool = True
    """Whether it enforces the session's timeout itself. If not, the engine does."""


def target_source(plan: Plan, session: Session, run_mode: str | None = None) -> Source:
    """The system under test. Each call gets its own copy of the case's inputs, and never sees what is expected."""
    target, encode, decode = plan.target.connect(session), msgspec.json.encode, msgspec.json.decode

    def call(case: Case, context: Context) -> Any:
        return target(decode(encode(case.inputs)), context)

    return Source(call, run_mode or plan.settings.run_mode, inspect.iscoroutinefunction(target), plan.target.keeps_time)
