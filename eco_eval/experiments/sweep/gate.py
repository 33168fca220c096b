"""Says why the gate would refuse a variant, so that a sweep never recommends one that could not ship."""

from collections.abc import Iterator
from dataclasses import replace

from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.rules import regressions_to_tell
from eco_eval.judges.base import TIE
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import champion_of
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.pairing import pair, scored_table
from eco_eval.results.summary import verdicts_on
from eco_eval.results.table import Calls, Column, Table
from eco_eval.results.tool_use import tool_counter_for_ceilings
from eco_eval.results.verdict import explain, with_their_slices
from eco_eval.store import Store


class SweepGate:
    """The champion is compared only on the metrics that need no judge, which cost nothing to score again."""

    def __init__(self, plan: Plan, store: Store, session: Session) -> None:
        self._plan, self.count_tools = plan, tool_counter_for_ceilings(plan)
        self._unjudged = replace(plan, scorers=[each for each in plan.scorers if not each.judged])
        archive = Archive(store, plan.name)
        found = champion_of(read_ledger(store, plan.name)).evidence(archive)
        self._champion = scored_table(self._unjudged, archive, found, plan.golden.cases, session) if found else None

    def objections(self, table: Table) -> Iterator[str]:
        """The table holds every case."""
        for name, metric in with_their_slices(verdicts_on(self._plan, table)):
            if metric.verdict in ("fail", "inconclusive"):
                yield explain(name, metric)
            elif metric.verdict == "unmeasured" and (metric.errors or name not in self._plan.implied):
                yield f"{name} has a threshold, and could not be measured"
        if self._champion:
            yield from self._regressions(self._unjudged, self._champion, table, "the champion")
        if preferences := [each for each in self._plan.scorers if each.needs_opponent and each.id in table.columns]:
            ties = {each.id: Column.empty(table.failed.shape) for each in preferences}
            for column in ties.values():
                column.values[:] = TIE
            served = Table(table.cases, ties, [Calls.empty(table.failed.shape)])
            yield from self._regressions(replace(self._plan, scorers=preferences), served, table, "the current serving")

    def _regressions(self, plan: Plan, before: Table, after: Table, whose: str) -> Iterator[str]:
        pair(plan, comparison := Comparison("", "", "", False, 0), before, after)
        for each in regressions_to_tell(with_regressions(comparison, self._plan)):
            change = f"from {each.found.baseline:.3f} to {each.found.challenger:.3f}"
            yield f"{each.name} regressed against {whose}, {change}"
