"""One budget and one bill for a run, whichever processes do its steps."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from eco_eval.plan.plan import Plan
from eco_eval.providers.session import Session, Usage
from eco_eval.run.log import as_lines
from eco_eval.store import Store


class _Charge(msgspec.Struct):
    invocation: str
    role: str
    usage: Usage


class Spending:
    """Opens a run's sessions and adds up what they use.

    `max_cost` applies to each invocation by itself, so the same command continues where the budget stopped
    it.
    """

    def __init__(self, plan: Plan, store: Store, journal: str, invocation: str = "") -> None:
        self._plan, self._store, self._journal, self._invocation = plan, store, journal, invocation
        self.unattended = False
        """Whether the sensor started this run. The sensor's limits cover all tries together, not each one."""

    @contextmanager
    def session(self, shards: int = 1) -> Iterator[Session]:
        """A session with its share of what is left of the budget. What it uses goes on the bill."""
        session = self._plan.session(self._store)
        session.shards = shards
        if session.meter.max_cost is not None:
            entries = self._store.replay(self._journal, _Charge) if shards == 1 else ()
            session.meter.max_cost -= sum(entry.usage.cost for entry in entries if entry.invocation == self._invocation)
            session.meter.max_cost /= shards
        if self.unattended:
            session.meter.ceiling = self._left_to_the_sensor(shards)
        try:
            with session:
                yield session
        finally:
            used = [_Charge(self._invocation, *item) for item in session.meter.usage.items() if item[1] != Usage()]
            if used:
                with self._store.journal(self._journal) as append:
                    append(as_lines(used))

    def total(self, role: str) -> Usage:
        total = Usage()
        for entry in self._store.replay(self._journal, _Charge):
            if entry.role == role:
                total.add(entry.usage)
        return total

    def _left_to_the_sensor(self, shards: int) -> Usage:
        limits, used = self._plan.settings.sensor, Usage()
        for entry in self._store.replay(self._journal, _Charge):
            used.add(entry.usage)
        return Usage(calls=(limits.max_calls - used.calls) // shards, cost=(limits.max_cost - used.cost) / shards)
