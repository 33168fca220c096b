"""The `promote`, `rollback`, `history`, `config` and `prune` commands."""

from typing import Annotated

import typer

from eco_eval import api
from eco_eval.cli.output import Folder, Json, as_json, finish, write


def _name(given: str) -> str:
    """Only what cannot be a name is read as a folder, so that a folder never stands in for another ecosystem."""
    if given != "." and "/" not in given:
        return given
    from eco_eval.spec.ecosystem import load_ecosystem

    return load_ecosystem(given).name


Name = Annotated[
    str, typer.Argument(metavar="NAME", help="The ecosystem's name, or its folder as DIR/.", callback=_name)
]


def promote(
    folder: Folder,
    to: Annotated[str, typer.Option(metavar="STAGE", help="How far to promote: staging or prod.")] = "prod",
    override: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Skip the comparison with the champion, and record this reason."),
    ] = None,
    json: Json = False,
) -> None:
    """Promote the current candidate to staging or production. Exits with 1 if it does not get there."""
    from eco_eval.reports.releases import promotion_blocks

    result = api.promote(folder, to=to, override=override)
    finish(result, promotion_blocks(result), json, result.exit_code)


def rollback(
    name: Name,
    to: Annotated[int | None, typer.Option(metavar="VERSION", help="An earlier champion's model version.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why. It is kept in the history.")] = None,
    json: Json = False,
) -> None:
    """Put the previous production version (the champion) back."""
    from eco_eval.reports.releases import rollback_blocks

    move = api.rollback(name, to=to, reason=reason)
    finish(move, rollback_blocks(move), json)


def repair(name: Name, json: Json = False) -> None:
    """Rebuild MLflow's copy of the promotions from the store, and put its aliases back."""
    from eco_eval.reports.releases import rollback_blocks

    move = api.repair(name)
    finish(move, rollback_blocks(move), json)


def history(name: Name, json: Json = False) -> None:
    """List every promotion, refusal and rollback."""
    from eco_eval.reports.releases import history_blocks
    from eco_eval.store.project import Project

    found = api.history(name)
    if not found.moves and not found.warnings:
        finish(found, [f"{Project.named(name).store_url} records no promotion of {name}."], json)
    finish(found, history_blocks(found.name, found.stages, found.moves, found.warnings), json)


def config(
    name: Name, stage: Annotated[str, typer.Option(help="dev, staging or prod.")] = "prod", json: Json = False
) -> None:
    """Print the promoted serving config, as JSON."""
    write(as_json(api.config(name, stage)))


def prune(
    folder: Folder,
    keep: Annotated[int, typer.Option(help="How many of the newest runs to keep.")] = 20,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be deleted.")] = False,
    json: Json = False,
) -> None:
    """Delete old runs to free space. The runs of registered versions are always kept."""
    pruned = api.prune(folder, keep=keep, dry_run=dry_run)
    verb = "Would remove" if dry_run else "Removed"
    finish(pruned, [f"{verb} {len(pruned.removed)} runs, keeping {len(pruned.kept)}."], json)
