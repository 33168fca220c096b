"""Reads what MLflow has of an ecosystem's model, and says how that differs from the ledger."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from eco_eval.dependencies.contents import Stamp, stamp_of
from eco_eval.errors import RegistryError
from eco_eval.messages import Message
from eco_eval.promotion.ledger import STAGES, Ledger, Stage
from eco_eval.promotion.mlflow_access import has_registry, model_name, registry_uri, unless_missing
from eco_eval.store.local import write_atomically
from eco_eval.store.project import Project

MOVED = "It was moved by hand, or ECO_EVAL_STORE names a store that is out of date."


class Listing(msgspec.Struct):
    """What MLflow has of one model."""

    has_model: bool = False
    aliases: dict[Stage, int] = {}
    versions: list[int] = []


def read_listing(project: Project, client: Any, name: str) -> Listing:
    """Ask MLflow. The answer of a SQLite registry is kept in the home, with the stamp of its file."""
    model, stamp = model_name(project, name), _stamp(project)
    aliases = aliases_of(client, model)
    listing = Listing() if aliases is None else Listing(True, aliases, sorted(versions_of(client, model)))
    if stamp:
        with suppress(OSError):
            write_atomically(_kept_file(project, name), msgspec.json.encode([stamp, listing]))
    return listing


def kept_listing(project: Project, name: str) -> Listing | None:
    """The last answer, if it must still be true. Importing MLflow takes seconds."""
    if not has_registry(project):
        return Listing()
    with suppress(OSError, msgspec.DecodeError):
        stamp, listing = msgspec.json.decode(_kept_file(project, name).read_bytes(), type=tuple[Stamp, Listing])
        return listing if stamp == _stamp(project) else None
    return None


def aliases_of(client: Any, model: str) -> dict[Stage, int] | None:
    """None if there is no such model."""
    found = unless_missing(client.get_registered_model, model)
    return found and {stage: int(found.aliases[stage]) for stage in STAGES if stage in found.aliases}


def versions_of(client: Any, model: str) -> dict[int, Any]:
    """Unity Catalog searches by the name alone, and leaves the tags out."""
    versions: dict[int, Any] = {}
    search = partial(client.search_model_versions, max_results=1000)
    page = unless_missing(search, f"name='{model}'")
    while page is not None:
        versions |= {int(each.version): each for each in page}
        page = search(f"name='{model}'", page_token=page.token) if page.token else None
    return versions


def disagreements(ledger: Ledger, listing: Listing) -> list[Message]:
    """Each way in which MLflow differs. Only those of the kind `another_champion` stop a command."""
    name, wanted, found = ledger.name, ledger.aliases, []

    def to_repair(kind: str, problem: str) -> Message:
        return Message(kind, problem, "repair", fields={"name": name})

    if ledger.releases and not listing.has_model:
        cause = "It was deleted, or MLFLOW_TRACKING_URI names another MLflow than the one it was promoted in."
        return [to_repair("no_model", f"MLflow has no model {name}. {cause}")]
    for stage in STAGES:
        actual, right = listing.aliases.get(stage), wanted.get(stage)
        if right and right not in listing.versions and not actual:
            problem = f"Version {ledger.stages[stage]} of {name} has been deleted in MLflow."
            found.append(to_repair("deleted", problem))
        elif stage == "prod" and actual and not ledger.releases:
            found.append(unknown_champion(ledger, actual))
        elif actual != right:
            where = f"MLflow's {stage} alias of {name} is on {f'version {actual}' if actual else 'no version'}"
            promoted = f"version {right}" if right else "none"
            kind = "another_champion" if stage == "prod" and actual else "alias"
            found.append(to_repair(kind, f"{where}, but {promoted} was promoted there. {MOVED}"))
    return list({each.text: each for each in found}.values())


def unknown_champion(ledger: Ledger, number: int) -> Message:
    return Message(
        "another_champion",
        f"MLflow's prod alias of {ledger.name} is on version {number}, but this store records no such promotion. "
        "Set ECO_EVAL_STORE to the store that it was promoted in, or remove the alias.",
    )


def require_agreement(differences: list[Message]) -> None:
    """Raise an error if MLflow names another champion. What it merely lacks changes no decision."""
    if rivals := [each for each in differences if each.kind == "another_champion"]:
        raise RegistryError(rivals)


def _stamp(project: Project) -> Stamp | None:
    uri = registry_uri(project)
    return stamp_of(uri.removeprefix("sqlite:///")) if uri.startswith("sqlite:///") else None


def _kept_file(project: Project, name: str) -> Path:
    return project.home / "mlflow-listings" / f"{name}.json"
