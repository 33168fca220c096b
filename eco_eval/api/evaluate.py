"""Evaluates a candidate, and gates it against the champion and a baseline: a file, or a git commit."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from eco_eval.api.outcome import Outcome
from eco_eval.errors import BadInput, CannotMeasure, RegistryError, StoreError
from eco_eval.files.location import read_location, write_location
from eco_eval.files.rows import MAX_FILE_BYTES
from eco_eval.gate.assess import assess, without_an_evaluation
from eco_eval.gate.baseline_file import being_evaluated, fit_for_a_baseline, pack, unpack
from eco_eval.gate.decision import Decision, Finding, decide
from eco_eval.gate.evidence import Champion
from eco_eval.gate.runs import RunOptions
from eco_eval.plan.candidate import measuring_files
from eco_eval.plan.compile import compile_plan, compile_target
from eco_eval.plan.plan import Plan, session_for
from eco_eval.promotion.promote import verified_champion
from eco_eval.results.archive import Archive
from eco_eval.run.dependencies import running
from eco_eval.spec.ecosystem import Ecosystem, EcosystemLike, load_ecosystem
from eco_eval.store import Store
from eco_eval.store.keys import Lock

if TYPE_CHECKING:
    from eco_eval.gate.estimate import RunEstimate


def run(
    folder: EcosystemLike,
    *,
    replicates: int | None = None,
    max_cases: int | None = None,
    rescore: bool = False,
    baseline: str | Path | None = None,
) -> Outcome:
    """Evaluate the current candidate, or finish its interrupted run. `rescore` reuses the stored outputs.

    `baseline` is a file or `git:REF` that the candidate may not be worse than, besides the champion.
    """
    ecosystem = load_ecosystem(folder)
    if ecosystem.config.evaluation is None and not baseline:
        return Outcome.of(without_an_evaluation(ecosystem))
    with ExitStack() as stack:
        stack.enter_context(ecosystem.code)
        if not (rescore or baseline):
            _start(ecosystem)
        plan = compile_plan(ecosystem)
        RunOptions(replicates, max_cases, rescore).shape(plan)
        plan.check_judge()
        verified_champion(plan, plan.store)  # before any call is paid for
        baseline_id = None
        if baseline:
            # Under a budget the baseline goes first, so that the candidate knows what is left.
            meanwhile = (
                plan.settings.max_cost is None and not rescore and os.environ.get("ECO_EVAL_EXECUTOR") != "celery"
            )
            taken = stack.enter_context(baseline_in_store(plan, baseline, meanwhile=meanwhile))
            if plan.settings.max_cost and taken.spent:
                left = {"max_cost": max(plan.settings.max_cost - taken.spent, 0)}
                plan = replace(plan, settings=plan.settings.model_copy(update=left))
            baseline_id = taken.id
            if not rescore:
                _start(ecosystem)
        options = {"replicates": replicates, "max_cases": max_cases, "rescore": rescore, "baseline": baseline_id}
        stack.enter_context(running(plan))
        return _run_job(plan, options)


def _start(ecosystem: Ecosystem) -> None:
    """The application's imports overlap with ours. What is wrong with its config is reported with the other faults."""
    if ecosystem.config.evaluation:
        with suppress(BadInput):
            compile_target(ecosystem).start(replace(session_for(ecosystem), code=ecosystem.code))


def _run_job(plan: Plan, options: dict[str, Any]) -> Outcome:
    from eco_eval.defs.launch import execute

    if not options["rescore"]:
        plan.check_target()
    try:
        outcome = execute(plan.ecosystem, "eval", options, plan)
    except (StoreError, RegistryError):
        raise
    except CannotMeasure as error:
        return Outcome.of(decide(plan.settings.gate, [Finding.of(error)]))
    archive = Archive(plan.store, plan.name)
    decision = archive.store.load(archive.key(archive.store.load(outcome, str), "decision.json"), Decision)
    return Outcome.of(decision, plan, archive.store)


def estimate(
    folder: EcosystemLike,
    *,
    replicates: int | None = None,
    max_cases: int | None = None,
    rescore: bool = False,
    baseline: str | Path | None = None,
) -> "RunEstimate":
    """Estimate the calls and cost of a run, without making any call."""
    from eco_eval.gate.estimate import estimate_run

    plan = compile_plan(load_ecosystem(folder))
    shape = RunOptions(replicates, max_cases, rescore).shape(plan)
    unevaluated = False
    if str(baseline).startswith("git:"):
        from eco_eval.gate.baseline_commit import CommitBaseline

        unevaluated = not CommitBaseline(plan, plan.store, str(baseline).removeprefix("git:")).is_known()
    return estimate_run(plan, Archive(plan.store, plan.name), *shape, rescore, unevaluated)


def gate(folder: EcosystemLike, *, baseline: str | Path | None = None) -> Outcome:
    """May the current candidate deploy? Read the answer from `.gate.allow_deploy`.

    It calls no model, unless a `baseline` has yet to be evaluated or scored.
    """
    ecosystem = load_ecosystem(folder)
    if ecosystem.config.evaluation is None and not baseline:
        return Outcome.of(without_an_evaluation(ecosystem))
    plan, store = compile_plan(ecosystem, verify=bool(baseline)), ecosystem.project.store
    return Outcome.of(gate_on(plan, store, baseline), plan, store)


def gate_on(plan: Plan, store: Store, baseline: str | Path | None = None) -> Decision:
    """The gate's answer for a compiled plan, with the champion verified against MLflow."""
    if baseline is None:
        return assess(plan, Archive(store, plan.name), verified_champion(plan, store))
    with baseline_in_store(plan, baseline) as taken:
        return assess(plan, Archive(store, plan.name), verified_champion(plan, store, taken.id))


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
        commit.note_changes()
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


def refuse_own_file(plan: Plan, out: str | Path, what: str) -> None:
    """Raise `BadInput` if `out` is the ecosystem's config, cases or labels, or a link to one."""
    if Path(out).resolve() in {path.resolve() for path in measuring_files(plan.ecosystem, plan.settings)}:
        raise BadInput(f"{out} is one of {plan.name}'s own files. Write the {what} somewhere else.")
