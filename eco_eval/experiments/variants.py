"""The system under a serving config other than its own."""

from typing import Any

from eco_eval.plan.plan import Plan
from eco_eval.run.log import TrialLog, sample_of
from eco_eval.store import Store
from eco_eval.store.digest import digest


def variant_log(plan: Plan, store: Store, prefix: str, serving: dict[str, Any], replicates: int = 1) -> TrialLog:
    """Where one variant of an experiment keeps its trials on the plan's cases."""
    cases = sample_of(plan.golden.cases, len(plan.golden.cases))
    return TrialLog(store, f"{prefix}/variants/{digest(serving)}", serving, cases, replicates)
