"""Runs the system under serving configs other than its own, on the same cases."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.experiments.basis import keep_basis
from eco_eval.plan.plan import Plan
from eco_eval.run.engine import Engine
from eco_eval.run.log import TrialLog, sample_of
from eco_eval.run.sources import target_source
from eco_eval.scorers.base import Scorer
from eco_eval.store import Store
from eco_eval.store.digest import digest


def variant_log(plan: Plan, store: Store, prefix: str, serving: dict[str, Any], replicates: int = 1) -> TrialLog:
    """Where one variant of an experiment keeps its trials on the plan's cases."""
    cases = sample_of(plan.golden.cases, len(plan.golden.cases))
    return TrialLog(store, f"{prefix}/variants/{digest(serving)}", serving, cases, replicates)


@contextmanager
def side_by_side(
    plan: Plan, store: Store, kind: str, servings: list[dict[str, Any]], scorers: list[Scorer]
) -> Iterator[tuple[Engine, list[TrialLog]]]:
    """An engine, and a log for each variant. The trials are kept only to resume an experiment that was interrupted."""
    unfinished, replicates = f"{plan.name}/{kind}/unfinished", plan.settings.most_replicates
    prefix = f"{unfinished}/{plan.candidate.hash}-{replicates}"
    with store.lock(f"{plan.name}/{kind}"), plan.session(store) as session:
        try:
            engine = Engine.of(plan, session, target_source(plan, session), scorers)
            yield engine, [variant_log(plan, store, prefix, serving, replicates) for serving in servings]
        except BadInput:  # the fix may be in a remote system, so these outputs must not be resumed
            store.delete(unfinished)
            raise
        keep_basis(plan, store, kind, servings)
        store.delete(unfinished)
