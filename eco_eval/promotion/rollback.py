"""Puts an earlier champion back."""

import copy

from eco_eval.errors import BadInput, NotPromoted
from eco_eval.promotion.aliases import commit, disagreements, read_aliases, require_agreement, settled
from eco_eval.promotion.ledger import Ledger, Move, lock_name, was_withdrawn
from eco_eval.promotion.mlflow_access import open_mlflow
from eco_eval.promotion.versions import mark_rollback
from eco_eval.store.project import Project


def rollback(project: Project, name: str, to: int | None = None, champion: int | None = None) -> Move:
    """Roll back to the previous champion, or to version `to`. Naming the present champion repairs MLflow's aliases."""
    store = project.store
    with open_mlflow(project) as client, store.lock(lock_name(name)):
        before, aliases = settled(store, client, name), read_aliases(client, name)
        if changed := before.changed_champion(champion):
            raise BadInput(f"Nothing was rolled back, because {changed}.")
        if to is None:
            require_agreement(before, aliases)
        position = _position(before, to)
        after, restored = copy.deepcopy(before), before.releases[before.champions[position]]
        after.champions, withdrawn = before.champions[: position + 1], before.champions[position + 1 :]
        after.withdrawn += {before.releases[version].system for version in withdrawn} - {restored.system}
        after.stages = {stage: restored.version if held in withdrawn else held for stage, held in before.stages.items()}
        changes = [was_withdrawn(version) for version in withdrawn]
        changes += [f"the {stage} alias had been moved by hand" for stage in disagreements(before, aliases)]
        move = Move(
            action="rollback",
            stage="prod",
            version=restored.version,
            candidate=restored.candidate,
            evaluation=restored.evaluation,
            quality=restored.quality,
            reasons=changes or ["it is the champion already"],
            replaced=aliases.get("prod"),
        )
        if changes:
            after.moves.append(move)
            commit(store, client, before, after)
            mark_rollback(client, name, move, withdrawn)
    return move


def _position(ledger: Ledger, to: int | None) -> int:
    if not ledger.champions:
        raise NotPromoted(f"{ledger.name} has no champion yet, so there is nothing to roll back.")
    if to is None and len(ledger.champions) == 1:
        raise NotPromoted(f"Version {ledger.champions[0]} is {ledger.name}'s first champion: there is none before it.")
    if to is not None and to not in ledger.champions:
        raise BadInput(
            f"Version {to} of {ledger.name} never held prod, or was withdrawn; only `promote` can take it there. "
            f"Choose from: {', '.join(map(str, ledger.champions))}."
        )
    return len(ledger.champions) - 2 if to is None else ledger.champions.index(to)
