"""Lists, opens and restores the earlier versions of a golden set. None of it needs today's file to be readable."""

from datetime import UTC, datetime
from functools import lru_cache
from pathlib import PurePath
from typing import Annotated

from fastapi import Depends, HTTPException, Query

from eco_eval.errors import Conflict
from eco_eval.files.location import location_exists, read_location
from eco_eval.files.rows import MAX_FILE_BYTES
from eco_eval.golden.case import GoldenSet, KeptVersion, describe_version, keep_version, list_versions, load_version
from eco_eval.golden.write import write_afresh
from eco_eval.results.archive import Archive
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key
from eco_eval.web.golden_edits import GoldenVersion, require_fit, save_cases
from eco_eval.web.workspace import Planned, Served, Workspace, golden_file

DAMAGED = "damaged"
"""The version of a file that cannot be read."""


@lru_cache(maxsize=2)
def _kept(store: Store, ecosystem: str, version: str) -> GoldenSet:
    if version not in list_versions(store, ecosystem):
        raise HTTPException(404, f"No version {version!r} of this golden set is kept.")
    return load_version(store, ecosystem, version)


def _open_version(
    workspace: Served,
    plan: Planned,
    version: Annotated[str | None, Query(description="An earlier version. By default the current one.")] = None,
) -> GoldenSet:
    return _kept(workspace.store, plan.name, version) if version and version != plan.golden.version else plan.golden


Opened = Annotated[GoldenSet, Depends(_open_version)]


def dated_versions(store: Store, ecosystem: str, golden: GoldenSet | None) -> list[KeptVersion]:
    """The current version, and then the others from the newest. One with no date of its own takes its first run's."""
    current = golden.version if golden else None
    names = filter(None, [current, *list_versions(store, ecosystem)])
    versions = {each: describe_version(store, ecosystem, each) for each in names}
    if golden:
        versions[golden.version].cases = len(golden.cases)
    if undated := {version for version, kept in versions.items() if kept.at is None}:
        archive = Archive(store, ecosystem)
        for run in map(archive.run, archive.run_ids()):
            if run.candidate.golden in undated:
                versions[run.candidate.golden].at = run.started
    never = datetime.min.replace(tzinfo=UTC)
    return sorted(versions.values(), key=lambda kept: (kept.version == current, kept.at or never), reverse=True)


def restore(workspace: Workspace, ecosystem: Ecosystem, version: str, base_version: str) -> GoldenVersion:
    """Bring a version back. What the file holds now is kept first, even if it cannot be read."""
    store, name, now = workspace.store, ecosystem.name, workspace.cases(ecosystem)
    cases = now.cases if now and now.version == version else _kept(store, name, version).cases
    occasion = f"restored version {version[:12]}"
    if now:
        return save_cases(store, ecosystem, base_version, lambda _: cases, occasion=occasion)
    if base_version != DAMAGED:
        raise Conflict("Nothing was restored: the golden set's file has been damaged since you read it.")
    require_fit(ecosystem, cases, cases)
    location, copy = golden_file(ecosystem), ""
    if location_exists(location):
        content = read_location(location, MAX_FILE_BYTES)
        store.write(Key.DAMAGED_GOLDEN_FILE(name, copy := f"{digest(content)}{PurePath(location).suffix}"), content)
    golden = write_afresh(location, cases, ecosystem.config.inputs)
    keep_version(store, name, golden, f"{occasion}, in place of a file that could not be read", copy)
    return GoldenVersion(golden.version, len(golden.cases))
