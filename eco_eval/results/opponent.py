"""Gives `preference` metrics the outputs that they are to compare with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from eco_eval.golden.case import Case
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.log import Batch
from eco_eval.scorers.rubric import Opponent, Preference
from eco_eval.store.digest import digest

OPPONENT = "opponent"
"""The note in which a run keeps the id of its opponent."""


def opponent_id(archive: Archive, scorecard: Scorecard) -> str:
    return f"{archive.ecosystem}/{scorecard.evaluation}"


def against_evaluation(plan: Plan, archive: Archive, opponent: str | None) -> Plan:
    """The plan, with the newest run of an evaluation in this store as its opponent."""
    if not (plan.preferences and opponent):
        return plan
    place, _, evaluation = opponent.rpartition("/")
    theirs = Archive(archive.store, place)
    return against(plan, opponent, theirs.batch(theirs.run(evaluation), plan.golden))


def against(plan: Plan, name: str, batch: Batch) -> Plan:
    """The plan, with these trials as its opponent. A case that asks something else now has none."""
    today = {case.name: case for case in plan.golden.cases}
    shared = {
        then.name
        for then in batch.cases
        if (now := today.get(then.name)) and (now is then or digest(now.asked) == digest(then.asked))
    }
    stored = defaultdict(list)
    for trial in (trial for trial in batch.trials() if trial.case in shared):
        stored[trial.case].append(trial.output if trial.error is None else b"null")

    def outputs(case: Case) -> Sequence[dict[str, Any] | None]:
        return [msgspec.json.decode(output) for output in stored.get(case.name, ())]

    scorers = [each.against(Opponent(name, outputs)) if isinstance(each, Preference) else each for each in plan.scorers]
    return replace(plan, scorers=scorers)


def on_its_own(plan: Plan) -> Plan:
    """The plan with only the metrics that need no opponent."""
    return (
        replace(plan, scorers=[each for each in plan.scorers if not each.needs_opponent]) if plan.preferences else plan
    )
