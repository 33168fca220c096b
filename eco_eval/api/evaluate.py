"""Evaluate, gate and compare."""

from eco_eval.spec.ecosystem import EcosystemLike
from pathlib import Path

from eco_eval.errors import BadInput, CannotMeasure, RegistryError, StoreError
from eco_eval.gate.assess import assess
from eco_eval.gate.baseline import with_regressions
from eco_eval.gate.decision import Decision, Finding, decide
from eco_eval.plan.compile import compile_plan
from eco_eval.plan.plan import Plan
from eco_eval.promotion.ledger import read_ledger
from eco_eval.promotion.promote import champion_of, verified_champion
from eco_eval.results.archive import Archive
from eco_eval.results.comparison import Comparison
from eco_eval.results.scorecard import Scorecard
from eco_eval.run.estimate import RunEstimate, estimate_run
from eco_eval.run.runs import RunOptions
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import Store, open_store


def run(
    folder: EcosystemLike, *, replicates: int | None = None, max_cases: int | None = None, rescore: bool = False
) -> Decision:
    """Evaluate the current candidate, or finish its interrupted run. `rescore` reuses the stored outputs."""
    ecosystem = load_ecosystem(folder)
    if ecosystem.config.evaluation is None:
        return decide("off", [])
    plan = compile_plan(ecosystem)
    RunOptions(replicates, max_cases, rescore).shape(plan)
    if not rescore:
        plan.check_target()
    plan.check_judge()
    verified_champion(plan, open_store())  # before any call is paid for
    from eco_eval.api.jobs import execute
    from eco_eval.defs import evaluation

    options = {"replicates": replicates, "max_cases": max_cases, "rescore": rescore}
    try:
        outcome = execute(evaluation.definitions, ecosystem, "eval", plan.candidate.key, options, plan)
    except (StoreError, RegistryError):
        raise
    except CannotMeasure as error:
        return decide(plan.settings.gate, [Finding("unmeasured", str(error))])
    archive = Archive(open_store(), plan.name)
    return archive.store.load(archive.key(archive.store.load(outcome, str), "decision.json"), Decision)


def estimate(
    folder: EcosystemLike, *, replicates: int | None = None, max_cases: int | None = None, rescore: bool = False
) -> RunEstimate:
    """The calls and cost of a run, without making any."""
    plan = compile_plan(load_ecosystem(folder))
    shape = RunOptions(replicates, max_cases, rescore).shape(plan)
    return estimate_run(plan, Archive(open_store(), plan.name), *shape, rescore)


def gate(folder: EcosystemLike) -> Decision:
    """May the current candidate deploy? Calls no model. Read the answer from `.gate.allow_deploy`."""
    ecosystem = load_ecosystem(folder)
    if ecosystem.config.evaluation is None:
        return decide("off", [])
    return gate_on(compile_plan(ecosystem, verify=False), open_store())


def gate_on(plan: Plan, store: Store) -> Decision:
    """The gate's answer for a compiled plan, with the champion verified against MLflow."""
    return assess(plan, Archive(store, plan.name), verified_champion(plan, store))


def compare(folder: EcosystemLike, baseline: str, challenger: str) -> Comparison:
    """Pair two evaluations. Name each by candidate, hash, label, evaluation, model version, champion or current."""
    from eco_eval.results.pairing import compare as pair

    plan = compile_plan(load_ecosystem(folder))
    archive = Archive(open_store(), plan.name)
    before, after = _named(plan, archive, baseline), _named(plan, archive, challenger)
    if before.evaluation == after.evaluation:
        raise BadInput(
            f"{baseline} and {challenger} are both the evaluation {after.evaluation}. Name two different ones."
        )
    with plan.session(archive.store) as session:
        session.judge_revision = max(before, after, key=lambda side: side.evaluation).judge_revision
        return with_regressions(pair(plan, archive, before, after, session), plan)


def _named(plan: Plan, archive: Archive, name: str) -> Scorecard:
    ledger = read_ledger(archive.store, plan.name)
    if name in ("champion", "prod") and (found := champion_of(ledger).evidence(archive)):
        return found
    if name == "current" and (found := archive.latest(plan)):
        return found
    runs, latest = list(archive.full_evaluations()), dict[str, str]()
    for each in runs:
        candidate = each.candidate
        if name in (candidate.key, candidate.version, each.id) or (len(name) >= 6 and candidate.hash.startswith(name)):
            latest.setdefault(candidate.hash, each.id)
    if len(latest) > 1:
        choices = ", ".join(archive.run(run_id).candidate.key for run_id in list(latest.values())[:10])
        raise BadInput(f"{len(latest)} candidates go by {name!r}. Name one of them, newest first: {choices}.")
    if latest:
        return archive.scorecard(*latest.values())
    if name.isdecimal() and (release := ledger.releases.get(int(name))):
        return archive.scorecard(release.evaluation)
    known = ", ".join(list(dict.fromkeys(each.candidate.key for each in runs))[:10])
    raise BadInput(
        f"{plan.name} has no evaluation of {name!r}. " + (f"The latest are: {known}." if known else "Run it first.")
    )
