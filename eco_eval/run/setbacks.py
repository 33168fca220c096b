"""Records bad news that came without a full evaluation. The gate then refuses until a full run passes."""

from datetime import UTC, datetime
from typing import Literal

import msgspec

from eco_eval.dependencies.record import Dependencies, Dependency
from eco_eval.plan.plan import Plan
from eco_eval.run.dependencies import DependencyLog
from eco_eval.store import Store
from eco_eval.store.keys import Key

SetbackKind = Literal["smoke", "unmeasured", "worse"]


class Setback(msgspec.Struct):
    """A failed smoke gate, a run that ended unmeasured, or some cases that scored really worse than before."""

    kind: SetbackKind
    text: str
    run: str | None
    """The run that met it. None for a smoke gate that was run by itself."""
    rests_on: dict[str, str]
    """The parts of the candidate, besides the system, that may have caused it. It lapses when one of them changes."""
    at: datetime
    dependencies: list[Dependency] = []
    """What the system was using then. It lapses when one of these changes, too."""

    @property
    def concerns_scoring(self) -> bool:
        """Whether scoring failed, which new scores of old outputs can put right. They cannot undo bad outputs."""
        return self.kind == "unmeasured" and "metrics" in self.rests_on


def record_setback(
    plan: Plan, store: Store, kind: SetbackKind, text: str, run: str | None = None, *, in_scoring: bool = False
) -> None:
    """`in_scoring` says that today's cases, metrics or judge may be the cause, and not the system."""
    parts, now = plan.candidate.parts, datetime.now(UTC)
    rests_on = parts if in_scoring else {"smoke set": parts["smoke set"]} if kind == "smoke" else {}
    log = DependencyLog(plan, store)
    used = (log.of(run) if run else log.of_this_process()).without_rewritten()
    setback = Setback(kind, text, run, rests_on, now, [*(used if in_scoring else used.of_system())])
    store.save(Key.SETBACK(plan.name, plan.candidate.system, _stamp(now)), setback)


def setbacks_since(plan: Plan, store: Store, moment: datetime | None) -> list[Setback]:
    """Those that still apply to the plan's candidate, newest first."""
    earliest = f"{_folder(plan)}/{_stamp(moment)}" if moment else ""
    found = (store.load(key, Setback) for key in reversed(store.keys(_folder(plan))) if key > earliest)
    log = DependencyLog(plan, store)
    return [
        setback
        for setback in found
        if setback.rests_on.items() <= plan.candidate.parts.items()
        and not log.present.changes(Dependencies(setback.dependencies))
    ]


def _folder(plan: Plan) -> str:
    return Key.SETBACK.folder(plan.name, plan.candidate.system)


def _stamp(moment: datetime) -> str:
    return f"{moment:%Y%m%dT%H%M%S.%f}"
