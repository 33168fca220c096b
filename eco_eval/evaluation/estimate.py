"""What a run would call and cost."""

import msgspec

from eco_eval.evaluation.archive import Archive
from eco_eval.evaluation.plan import Plan


class RunEstimate(msgspec.Struct):
    target_calls: int


def estimate_run(plan: Plan, archive: Archive, cases: int, replicates: int) -> RunEstimate:
    return RunEstimate(cases * replicates)
