"""Puts an earlier champion back. That needs only the store: MLflow's copy follows as soon as it can."""

from eco_eval.errors import BadInput, EcoEvalError, NotPromoted
from eco_eval.messages import Message
from eco_eval.promotion.ledger import Check, Ledger, Move, lock_name, read_ledger
from eco_eval.promotion.mirror import open_mirror
from eco_eval.secrets import redact
from eco_eval.store.project import Project

NOT_IN_MLFLOW = "The rollback is recorded, so do not repeat it. But MLflow does not show it yet."


def rollback(project: Project, name: str, to: int | None, champion: int | None, reason: str | None) -> Move:
    """Roll back to the previous champion, or to version `to`. Naming the present champion only repairs MLflow."""
    with project.store.lock(lock_name(name)):
        ledger = read_ledger(project.store, name)
        if changed := ledger.changed_champion(champion):
            raise BadInput(f"Nothing was rolled back, because {changed}.")
        if to is None and champion is None:
            _refuse_a_repeat(ledger)
        if move := _withdraw(ledger, _position(ledger, to) + 1, redact(reason or "").strip() or None):
            ledger.save(project.store)
    if not move:
        return repair(project, name)
    try:
        with open_mirror(project, project.store, name) as mirror:
            mirror.put_right()
    except EcoEvalError as error:
        move.warnings = [Message("not_in_mlflow", NOT_IN_MLFLOW), *error.messages]
    return move


def repair(project: Project, name: str) -> Move:
    """Rebuild whatever MLflow lacks of the ledger, and put the aliases back."""
    if not read_ledger(project.store, name).releases:
        raise NotPromoted(f"{project.store_url} records no promotion of {name}, so there is nothing to repair from.")
    with open_mirror(project, project.store, name) as mirror:
        return mirror.put_right(thoroughly=True)


def _refuse_a_repeat(ledger: Ledger) -> None:
    """A request that is sent again, as after a timeout, must not withdraw one more champion."""
    last = next((move for move in reversed(ledger.moves) if move.stage == "prod" and move.action != "repair"), None)
    if last and last.action == "rollback" and len(ledger.champions) > 1:
        raise NotPromoted(
            f"{ledger.name} has already been rolled back to version {last.version}, so nothing was changed. "
            f"To go further back, name the version to restore, such as {ledger.champions[-2]}."
        )


def _withdraw(ledger: Ledger, kept: int, reason: str | None) -> Move | None:
    """Withdraw all but the first `kept` champions."""
    if not (withdrawn := ledger.champions[kept:]):
        return None
    restored = ledger.releases[ledger.champions[kept - 1]]
    checks = [Check("withdrawn", f"version {version} was withdrawn") for version in withdrawn]
    move = Move.about(
        restored, action="rollback", checks=checks, reason=reason, replaced=withdrawn[-1], withdrawn=withdrawn
    )
    ledger.champions, ledger.stages, ledger.moving = ledger.champions[:kept], move.applied_to(ledger.stages), True
    ledger.withdrawn += {ledger.releases[version].system for version in withdrawn} - {restored.system}
    ledger.moves.append(move)
    return move


def _position(ledger: Ledger, to: int | None) -> int:
    if not ledger.champions:
        raise NotPromoted(f"{ledger.name} has no champion yet, so there is nothing to roll back.")
    if to is None:
        if len(ledger.champions) == 1:
            first = ledger.champions[0]
            raise NotPromoted(f"Version {first} is {ledger.name}'s first champion: there is none before it.")
        return len(ledger.champions) - 2
    if not (release := ledger.numbered(to)) or release.version not in ledger.champions:
        raise BadInput(
            f"Version {to} of {ledger.name} never held prod, or was withdrawn; only a promotion can take it there. "
            f"Choose from: {', '.join(map(str, ledger.champions))}."
        )
    return ledger.champions.index(release.version)
