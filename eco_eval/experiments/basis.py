"""What an experiment was measured on, so that its advice can be told from advice that is out of date."""

import msgspec

from eco_eval.dependencies.record import Dependencies, Dependency
from eco_eval.plan.candidate import Candidate
from eco_eval.plan.plan import Plan
from eco_eval.run.dependencies import DependencyLog
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key


class Basis(msgspec.Struct):
    candidate: Candidate
    variants: str
    dependencies: list[Dependency]


def keep_basis(plan: Plan, store: Store, experiment: str, variants: object = None) -> None:
    """Call it in the process that ran the experiment, which has seen what the system's code read."""
    dependencies = [*DependencyLog(plan, store).of_this_process()]
    store.save(Key.EXPERIMENT_BASIS(plan.name, experiment), Basis(plan.candidate, digest(variants), dependencies))


def changes_since(plan: Plan, store: Store, experiment: str, variants: object = None) -> list[str]:
    """What has changed since the experiment. Its advice holds only while this is empty."""
    if not (basis := store.find(Key.EXPERIMENT_BASIS(plan.name, experiment), Basis)):
        return ["what it was measured on is not recorded"]
    changes = [f"the {part} changed" for part in plan.candidate.changed_since(basis.candidate) if part != "smoke set"]
    if not changes and basis.variants != digest(variants):
        changes.append("the variants changed")
    return changes + [
        each.text for each in DependencyLog(plan, store).present.changes(Dependencies(basis.dependencies))
    ]
