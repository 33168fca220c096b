"""Evaluate, gate and compare."""

import os
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eco_eval.api.naming import evaluation_named
from eco_eval.api.outcome import Outcome
from eco_eval.errors import BadInput, CannotMeasure, RegistryError, StoreError
from eco_eval.gate.assess import assess, without_an_evaluation
from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.decision import Decision, Finding, decide
from eco_eval.gate.runs import RunOptions
from eco_eval.plan.compile import compile_plan, compile_target
from eco_eval.plan.plan import Plan
from eco_eval.promotion.promote import verified_champion
from eco_eval.providers.session import Session
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.run.dependencies import running
from eco_eval.spec.ecosystem import Ecosystem, EcosystemLike, load_ecosystem
from eco_eval.store import Store

if TYPE_CHECKING:
    from eco_eval.api.baselines import TakenBaseline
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
            taken = stack.enter_context(_baseline_in_store(plan, baseline, meanwhile))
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
    if settings := ecosystem.config.evaluation:
        with suppress(BadInput):
            session = Session(ecosystem.folder, None, settings.concurrency, settings.timeout, code=ecosystem.code)
            compile_target(ecosystem).start(session)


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
    with _baseline_in_store(plan, baseline) as taken:
        return assess(plan, Archive(store, plan.name), verified_champion(plan, store, taken.id))


def _baseline_in_store(
    plan: Plan, named: str | Path, meanwhile: bool = False
) -> "AbstractContextManager[TakenBaseline]":
    from eco_eval.api.baselines import baseline_in_store

    return baseline_in_store(plan, named, meanwhile=meanwhile)


def compare(folder: EcosystemLike, baseline: str, challenger: str) -> Comparison:
    """Compare two evaluations case by case.

    Name each by its id, its candidate's key, hash or label, a model version, `champion` or `current`.
    """
    from eco_eval.results.pairing import compare as pair

    plan = compile_plan(load_ecosystem(folder))
    archive = Archive(plan.store, plan.name)
    before, after = evaluation_named(plan, archive, baseline), evaluation_named(plan, archive, challenger)
    if before.evaluation == after.evaluation:
        raise BadInput(
            f"{baseline} and {challenger} are both the evaluation {after.evaluation}. Name two different ones."
        )
    with plan.session(archive.store) as session:
        session.judge_revision = max(before, after, key=lambda side: side.evaluation).judge_revision
        return with_regressions(pair(plan, archive, before, after, session), plan)
