"""Keeps MLflow's aliases equal to the ledger. MLflow has no compare-and-swap, so all moves hold the store's lock."""

from typing import Any

from msgspec.structs import replace

from eco_eval.errors import RegistryError
from eco_eval.promotion.ledger import STAGES, Ledger, Stage, lock_name, read_ledger
from eco_eval.promotion.mlflow_access import glance_at_aliases, has_registry, open_mlflow
from eco_eval.store import Store
from eco_eval.store.project import Project


def read_aliases(client: Any, name: str) -> dict[Stage, int]:
    """The version at each of MLflow's aliases. A model that does not exist has none, and other errors are raised."""
    from mlflow.exceptions import MlflowException

    try:
        aliases = client.get_registered_model(name).aliases
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return {}
        raise
    return {stage: int(aliases[stage]) for stage in STAGES if stage in aliases}


def commit(store: Store, client: Any, before: Ledger, after: Ledger) -> None:
    """Move the aliases, and then save the new ledger. Call it under the lock.

    Only the last write makes the move count. After a crash before it, `settled` puts the aliases back.
    """
    replace(before, moving=True).save(store)
    mirror(client, after)
    replace(after, moving=False).save(store)


def settled(store: Store, client: Any, name: str) -> Ledger:
    """The ledger, after undoing any move that a crash left half done. Call it under the lock."""
    ledger = read_ledger(store, name)
    if ledger.moving:
        mirror(client, ledger)
        ledger.moving = False
        ledger.save(store)
    return ledger


def disagreements(ledger: Ledger, aliases: dict[Stage, int]) -> dict[Stage, str]:
    """A message for each alias that is not where the ledger has it."""
    return {
        stage: _disagreement(ledger, stage, aliases.get(stage))
        for stage in STAGES
        if ledger.stages.get(stage) != aliases.get(stage)
    }


def require_agreement(ledger: Ledger, aliases: dict[Stage, int]) -> None:
    """Raise an error if MLflow and the ledger name different champions."""
    if problem := disagreements(ledger, aliases).get("prod"):
        raise RegistryError(problem)


def read_both(project: Project, store: Store, name: str) -> tuple[Ledger, dict[Stage, int]]:
    """The ledger and MLflow's aliases, as of one moment."""
    if not has_registry(project):
        return read_ledger(store, name), {}
    if not (ledger := read_ledger(store, name)).moving and glance_at_aliases(project, name) == ledger.stages:
        return ledger, dict(ledger.stages)
    with open_mlflow(project) as client:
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
