"""Writes and reads baselines, which are evaluations to compare with: a file, or a git commit."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from eco_eval.api.own_files import refuse_own_file
from eco_eval.files.location import read_location, write_location
from eco_eval.files.rows import MAX_FILE_BYTES
from eco_eval.gate.assess import assess
from eco_eval.gate.baseline_file import being_evaluated, fit_for_a_baseline, pack, unpack
from eco_eval.gate.evidence import Champion
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.store.keys import Lock


class WrittenBaseline(msgspec.Struct):
    out: str
    candidate: str
    evaluation: str
    cases: int
    replicates: int


def baseline(folder: EcosystemLike, out: str | Path) -> WrittenBaseline:
    """Write the current evaluation, with its cases and outputs, as one file for `--baseline`. Calls no model."""
    plan = compile_plan(load_ecosystem(folder), verify=False)
    refuse_own_file(plan, out, "baseline")
    archive = Archive(plan.store, plan.name)
    card = fit_for_a_baseline(plan, assess(plan, archive, Champion()))
    write_location(str(out), pack(archive, card))
    return WrittenBaseline(str(out), card.candidate, card.evaluation, card.cases, card.replicates)


@dataclass
class TakenBaseline:
    id: str
    spent: float = 0
    """What evaluating it has cost this command."""


@contextmanager
def baseline_in_store(plan: Plan, named: str | Path, *, meanwhile: bool = False) -> Iterator[TakenBaseline]:
    """Bring `FILE` or `git:REF` into the store. A commit may be called `meanwhile`, while the block runs."""
    store = plan.store
    if not str(named).startswith("git:"):
        yield TakenBaseline(unpack(plan, store, read_location(str(named), MAX_FILE_BYTES), str(named)))
        return
    from eco_eval.gate.baseline_commit import CommitBaseline

    commit, outcome = CommitBaseline(plan, store, str(named).removeprefix("git:")), Future[float]()

    def evaluate() -> None:
        try:
            outcome.set_result(commit.evaluate())
        except BaseException as error:
            outcome.set_exception(error)

    with ExitStack() as stack:
        # A second command waits here, and then finds the commit evaluated.
        stack.enter_context(store.lock(Lock.BASELINE(plan.name, commit.id)))
        commit.note_changed_packages()
        spent = 0.0
        if not commit.is_known():
            if meanwhile:
                stack.enter_context(commit.checked_out())
                being_evaluated[commit.id] = outcome
                stack.callback(being_evaluated.pop, commit.id)
                threading.Thread(target=evaluate, daemon=True).start()
            else:
                with commit.checked_out():
                    spent = commit.evaluate()
        yield TakenBaseline(commit.id, spent)
