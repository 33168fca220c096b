"""Promote, roll back, and read, repair or prune the record."""

import msgspec

from eco_eval.errors import BadInput
from eco_eval.plan.compile import compile_plan
from eco_eval.promotion import rollback as rolling_back
from eco_eval.promotion.ledger import Move, Stage, lock_name, read_ledger
from eco_eval.promotion.mirror import read_both
from eco_eval.promotion.policy import Promotion
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import EcosystemLike, load_ecosystem
from eco_eval.store.keys import Lock
from eco_eval.store.project import Project


class PromotionHistory(msgspec.Struct):
    """Every move, oldest first, and what holds each stage now."""

    name: str
    stages: dict[Stage, int]
    moves: list[Move]
    warnings: list[str]
    """How MLflow differs from the record."""


class Pruned(msgspec.Struct):
    """The runs that `prune` deleted and kept."""

    removed: list[str]
    kept: list[str]


def promote(folder: EcosystemLike, *, to: str = "prod", override: str | None = None) -> Promotion:
    """Promote the current candidate as far towards `to` as its evaluation allows. `.reached` says if it got there."""
    plan = compile_plan(load_ecosystem(folder))
    from eco_eval.defs.launch import execute

    options = {"to": to, "override": override}
    outcome = execute(plan.ecosystem, "promote", options, plan)
    return plan.store.load(outcome, Promotion)


def rollback(name: str, *, to: int | None = None, champion: int | None = None, reason: str | None = None) -> Move:
    """Put the previous champion back, or version `to`. With `champion`, only while that version is in prod.

    It works without MLflow. The move's `warnings` then say why MLflow does not show it yet.
    """
    return rolling_back.rollback(Project.named(name), name, to, champion, reason)


def repair(name: str) -> Move:
    """Rebuild MLflow's copy from the store: the model, deleted versions with their evidence, and the aliases."""
    return rolling_back.repair(Project.named(name), name)


def history(name: str) -> PromotionHistory:
    """The ecosystem's promotions, refusals and rollbacks, checked against MLflow."""
    project = Project.named(name)
    ledger, differences = read_both(project, project.store, name)
    return PromotionHistory(name, ledger.stages, ledger.moves, [each.text for each in differences])


def prune(folder: EcosystemLike, *, keep: int = 20, dry_run: bool = False) -> Pruned:
    """Delete all but the newest `keep` runs. Those that the current candidate or a promotion rests on stay."""
    if keep < 1:
        raise BadInput("keep should be at least 1.")
    plan = compile_plan(load_ecosystem(folder), verify=False)
    store, name = plan.store, plan.name
    archive = Archive(store, name)
    with store.lock(lock_name(name)), store.lock(Lock.RUNS(name)):
        ledger, everything = read_ledger(store, name), archive.run_ids()
        promoted = [move.evaluation for move in ledger.moves if move.version and move.evaluation]
        kept = {*everything[:keep], *archive.run_ids(plan.candidate.hash), *promoted}
        for run_id in everything:  # newest first, and a run rests only on older ones
            if run_id in kept and archive.is_finished(run_id):
                kept.update(archive.counted_runs(run_id))
            elif run_id in kept:
                run = archive.run(run_id)
                kept.update(run.earlier, [run.rescores] if run.rescores else [])
        removed = [run_id for run_id in everything if run_id not in kept]
        for run_id in [] if dry_run else removed:
            archive.delete(run_id)
    return Pruned(removed, sorted(kept))
