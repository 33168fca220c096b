"""Keeps MLflow's aliases equal to the ledger. MLflow has no compare-and-swap, so all moves hold the store's lock."""

from typing import Any

from msgspec.structs import replace

from eco_eval.errors import RegistryError
from eco_eval.promotion.ledger import STAGES, Ledger, Stage, lock_name, read_ledger
from eco_eval.promotion.mlflow_access import glance_at_aliases, has_registry, open_mlflow
from eco_eval.store import Store


def read_aliases(client: Any, name: str) -> dict[Stage, int]:
    """Only "there is no such model" means none; any other failure is raised."""
    from mlflow.exceptions import MlflowException

    try:
        aliases = client.get_registered_model(name).aliases
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return {}
        raise
    return {stage: int(aliases[stage]) for stage in STAGES if stage in aliases}


def commit(store: Store, client: Any, before: Ledger, after: Ledger) -> None:
    """Under the lock. The last write is the move: a crash before it changes nothing that `settled` cannot undo."""
    replace(before, moving=True).save(store)
    mirror(client, after)
    replace(after, moving=False).save(store)


def settled(store: Store, client: Any, name: str) -> Ledger:
    """Under the lock: the ledger, after undoing what a crashed mover left half done."""
    ledger = read_ledger(store, name)
    if ledger.moving:
        mirror(client, ledger)
        ledger.moving = False
        ledger.save(store)
    return ledger


def disagreements(ledger: Ledger, aliases: dict[Stage, int]) -> dict[Stage, str]:
    """The aliases that were moved behind the gate's back."""
    return {
        stage: _disagreement(ledger, stage, aliases.get(stage))
        for stage in STAGES
        if ledger.stages.get(stage) != aliases.get(stage)
    }


def require_agreement(ledger: Ledger, aliases: dict[Stage, int]) -> None:
    """With two champions on record, nothing can be compared with "the" champion."""
    if problem := disagreements(ledger, aliases).get("prod"):
        raise RegistryError(problem)


def read_both(store: Store, name: str) -> tuple[Ledger, dict[Stage, int]]:
    """The ledger and MLflow's aliases, as of one moment."""
    if not has_registry():
        return read_ledger(store, name), {}
    if not (ledger := read_ledger(store, name)).moving and glance_at_aliases(name) == ledger.stages:
        return ledger, dict(ledger.stages)
    with open_mlflow() as client:
        ledger, aliases = read_ledger(store, name), read_aliases(client, name)
        if ledger.moving or aliases != ledger.stages:
            with store.lock(lock_name(name)):
                ledger, aliases = settled(store, client, name), read_aliases(client, name)
    return ledger, aliases


def mirror(client: Any, ledger: Ledger) -> None:
    """Under the lock: move the aliases to where the ledger has them."""
    aliases = read_aliases(client, ledger.name)
    for stage in STAGES:
        if (version := ledger.stages.get(stage)) is None and stage in aliases:
            client.delete_registered_model_alias(ledger.name, stage)
        elif version != aliases.get(stage):
            client.set_registered_model_alias(ledger.name, stage, str(version))


def _disagreement(ledger: Ledger, stage: Stage, actual: int | None) -> str:
    found = f"MLflow's {stage} alias of {ledger.name} is on {f'version {actual}' if actual else 'no version'}"
    if stage not in ledger.stages:
        return f"{found}, but this store records no such promotion. Set ECO_EVAL_STORE, or remove the alias."
    repair = f"rollback {ledger.name} --to {ledger.stages['prod']}" if ledger.champion else "promote"
    return (
        f"{found}, but version {ledger.stages[stage]} was promoted there. It was moved by hand, "
        f"or MLFLOW_TRACKING_URI names another MLflow. `eco-eval {repair}` puts the aliases back."
    )
