"""Runs the system under serving configs other than its own, and notes what the results depend on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec

from eco_eval.dependencies.record import Dependencies, Dependency
from eco_eval.errors import BadInput
from eco_eval.gate.runs import has_expired
from eco_eval.plan.candidate import Candidate
from eco_eval.plan.plan import Plan
from eco_eval.run.dependencies import DependencyLog
from eco_eval.run.engine import Engine
from eco_eval.run.log import TrialLog, sample_of
from eco_eval.run.sources import target_source
from eco_eval.scorers.base import Scorer
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key, Lock


def variant_log(plan: Plan, store: Store, prefix: str, serving: dict[str, Any], replicates: int = 1) -> TrialLog:
    """Where one variant of an experiment keeps its trials on the plan's cases."""
    cases = sample_of(plan.golden.cases, len(plan.golden.cases))
    return TrialLog(store, f"{prefix}/variants/{digest(serving)}", serving, cases, replicates)


def is_outdated(plan: Plan, store: Store, experiment: str) -> bool:
    """Whether an experiment's stored trials are too old, or rest on a file, variable or package that has changed."""
    if not (started := store.find(f"{Key.RESULTS(plan.name, experiment)}/started.json", datetime)):
        return False
    changes = DependencyLog(plan, store).changes_since(experiment, Dependencies.without_rewritten)
    return bool(changes) or has_expired(plan, started)


@contextmanager
def tracked(plan: Plan, store: Store, experiment: str) -> Iterator[Callable[[], None]]:
    """Note what an experiment depends on, as a run does. It gives the engine's `before_storing`."""
    log = DependencyLog(plan, store)
    if not store.exists(started := f"{Key.RESULTS(plan.name, experiment)}/started.json"):
        log.begin(experiment, ())
        store.save(started, datetime.now(UTC))
    with log.recording(experiment, calls=True) as keep_up:
        yield keep_up


@contextmanager
def side_by_side(
    plan: Plan, store: Store, kind: str, servings: list[dict[str, Any]], scorers: list[Scorer]
) -> Iterator[tuple[Engine, list[TrialLog]]]:
    """An engine, and a log for each variant. The trials are kept only to resume an experiment that was interrupted."""
    unfinished, replicates = Key.UNFINISHED_EXPERIMENT.folder(plan.name, kind), plan.settings.most_replicates
    prefix, experiment = unfinished_prefix(plan, kind), f"{kind}-{plan.candidate.hash}"

    def forget() -> None:
        store.delete(unfinished)
        store.delete(Key.RESULTS(plan.name, experiment))

    with store.lock(Lock.EXPERIMENT(plan.name, kind)), plan.session(store) as session:
        if is_outdated(plan, store, experiment):
            forget()
        try:
            engine = Engine.of(plan, session, target_source(plan, session), scorers)
            with tracked(plan, store, experiment) as engine.before_storing:
                yield engine, [variant_log(plan, store, prefix, serving, replicates) for serving in servings]
        except BadInput:  # the fix may be in a remote system, so these outputs must not be resumed
            forget()
            raise
        note_what_was_measured(plan, store, kind, servings)
        forget()


def unfinished_prefix(plan: Plan, kind: str) -> str:
    return Key.UNFINISHED_EXPERIMENT(plan.name, kind, plan.candidate.hash, plan.settings.most_replicates)


class MeasuredOn(msgspec.Struct):
    """What an experiment was measured on, so that advice that is out of date can be told from the rest."""

    candidate: Candidate
    variants: str
    dependencies: list[Dependency]


def note_what_was_measured(plan: Plan, store: Store, experiment: str, variants: object = None) -> None:
    """Call it in the process that ran the experiment, which has seen what the system's code read."""
    dependencies = [*DependencyLog(plan, store).of_this_process()]
    store.save(Key.EXPERIMENT_BASIS(plan.name, experiment), MeasuredOn(plan.candidate, digest(variants), dependencies))


def changes_since(plan: Plan, store: Store, experiment: str, variants: object = None) -> list[str]:
    """What has changed since the experiment. Its advice holds only while this is empty."""
    if not (then := store.find(Key.EXPERIMENT_BASIS(plan.name, experiment), MeasuredOn)):
        return ["what it was measured on is not recorded"]
    changes = [f"the {part} changed" for part in plan.candidate.changed_since(then.candidate) if part != "smoke set"]
    if not changes and then.variants != digest(variants):
        changes.append("the variants changed")
    return changes + [each.text for each in DependencyLog(plan, store).present.changes(Dependencies(then.dependencies))]
