"""Promotes the current candidate as far as its own evidence allows."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import msgspec

from eco_eval.errors import BadInput
from eco_eval.gate.assess import assess
from eco_eval.gate.decision import Decision
from eco_eval.gate.evidence import Champion
from eco_eval.plan.plan import Plan
from eco_eval.promotion.aliases import commit, mirror, read_aliases, require_agreement, settled
from eco_eval.promotion.ledger import STAGES, Ledger, Move, Release, lock_name
from eco_eval.promotion.mlflow_access import ensure_experiment, open_mlflow
from eco_eval.promotion.policy import Promotion, rule_on
from eco_eval.promotion.review import mlflow_key, version_description, version_tags
from eco_eval.results.archive import Archive
from eco_eval.results.scorecard import Scorecard
from eco_eval.store import Store

Tracking = Callable[[str], AbstractContextManager[Any]]
"""Starts a run in the named MLflow experiment, and gives MLflow's logging functions for it."""


def champion_of(ledger: Ledger) -> Champion:
    return Champion(ledger.champion.evaluation if ledger.champion else None, ledger.withdrawn)


def promote(plan: Plan, store: Store, tracking: Tracking, aim: str = "prod", override: str | None = None) -> Promotion:
    """The champion is read and compared inside the lock, so of two promotions at once the better one stays."""
    if aim not in ("staging", "prod"):
        raise BadInput(f"Cannot promote to {aim!r}. Choose staging or prod.")
    if override is not None and not override.strip():
        raise BadInput("An override needs a reason, for the record.")
    with open_mlflow() as client, store.lock(lock_name(plan.name)):
        ledger = settled(store, client, plan.name)
        require_agreement(ledger, read_aliases(client, plan.name))
        assessment = assess(plan, Archive(store, plan.name), champion_of(ledger), may_score=True)
        promotion, scorecard = (
            rule_on(plan, assessment, "prod" if aim == "prod" else "staging", override),
            assessment.scorecard,
        )
        move = Move(
            action="promote" if promotion.stage else "refuse",
            stage=promotion.stage,
            candidate=promotion.candidate,
            evaluation=scorecard.evaluation if scorecard else None,
            quality=promotion.quality,
            reasons=promotion.reasons,
            override=override,
        )
        if not (promotion.stage and scorecard):
            if not (ledger.moves and move.repeats(ledger.moves[-1])):
                ledger.moves.append(move)
                ledger.save(store)
        elif (champion := ledger.champion) and _is_still_champion(champion, assessment, promotion):
            promotion.stage, promotion.version = "prod", champion.version
        elif earlier := _standing_move(ledger, move):
            promotion.version = earlier.version
            mirror(client, ledger)
        else:
            ensure_experiment(client, plan.name)
            with tracking(plan.name) as mlflow:
                promotion.version = move.version = _register(client, mlflow, ledger, promotion, assessment, scorecard)
            commit(store, client, ledger, _after(ledger, move, scorecard))
    return promotion


def _is_still_champion(champion: Release, assessment: Decision, promotion: Promotion) -> bool:
    """The champion's own system has nowhere to go, unless an override accepts that its scores have fallen."""
    comparison = assessment.comparison
    accepts_fall = comparison is not None and comparison.regressions and promotion.stage == "prod"
    return (
        assessment.scorecard is not None
        and assessment.scorecard.evaluated.system == champion.system
        and not accepts_fall
    )


def _standing_move(ledger: Ledger, move: Move) -> Move | None:
    """The same move, if it was made before and still stands."""
    earlier = next((each for each in reversed(ledger.moves) if each.candidate == move.candidate), None)
    stands = earlier and move.stage and move.repeats(earlier) and ledger.stages.get(move.stage) == earlier.version
    return earlier if stands else None


def _register(
    client: Any, mlflow: Any, ledger: Ledger, promotion: Promotion, assessment: Decision, scorecard: Scorecard
) -> int:
    """Log the evidence, and give the candidate its one model version."""
    name, run_id, comparison = ledger.name, mlflow.active_run().info.run_id, assessment.comparison
    tags = version_tags(promotion, scorecard, comparison)
    description = version_description(promotion, scorecard, comparison, ledger.champion)
    mlflow.set_tags(tags | {"mlflow.runName": f"{scorecard.candidate} to {promotion.stage}"})
    mlflow.log_params({"cases": scorecard.cases, "replicates": scorecard.replicates})
    measured = scorecard.metrics | scorecard.resources
    mlflow.log_metrics({mlflow_key(key): each.median for key, each in measured.items() if each.median is not None})
    mlflow.log_dict(scorecard.evaluated.serving, "serving_config/config.json")
    mlflow.log_dict(msgspec.to_builtins(assessment), "assessment.json")
    # A promotion that died after creating its version must find that version again.
    if found := client.search_model_versions(f"name = '{name}' and tags.config_hash = '{scorecard.evaluated.hash}'"):
        version = str(min(int(each.version) for each in found))
        client.update_model_version(name, version, description)
        for key, value in tags.items():
            client.set_model_version_tag(name, version, key, value)
        return int(version)
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description="Serving configs. Move the aliases with eco-eval alone.")
    source = f"runs:/{run_id}/serving_config"
    return int(client.create_model_version(name, source, run_id, tags, description=description).version)


def _after(before: Ledger, move: Move, scorecard: Scorecard) -> Ledger:
    assert move.stage and move.version and move.quality is not None
    ledger, candidate = copy.deepcopy(before), scorecard.evaluated
    ledger.releases[move.version] = Release(
        move.version,
        candidate.key,
        candidate.hash,
        candidate.system,
        scorecard.evaluation,
        move.quality,
        candidate.serving,
    )
    ledger.stages |= dict.fromkeys(STAGES[: STAGES.index(move.stage) + 1], move.version)
    if move.stage == "prod":
        move.replaced = before.stages.get("prod")
        ledger.champions = [version for version in ledger.champions if version != move.version] + [move.version]
        ledger.withdrawn = [system for system in ledger.withdrawn if system != candidate.system]
    ledger.moves.append(move)
    return ledger
