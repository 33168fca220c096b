"""Opens and lists the earlier versions of a golden set."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

from fastapi import Depends, HTTPException, Query

from eco_eval.golden.case import GoldenSet, KeptVersion, describe_version, list_versions, load_version
from eco_eval.plan.plan import Plan
from eco_eval.results.archive import Archive
from eco_eval.store import Store
from eco_eval.web.workspace import Planned, Served

_load = lru_cache(maxsize=2)(load_version)


def open_version(
    workspace: Served,
    plan: Planned,
    version: Annotated[str | None, Query(description="An earlier version. By default the current one.")] = None,
) -> GoldenSet:
    if not version or version == plan.golden.version:
        return plan.golden
    if version not in list_versions(workspace.store, plan.name):
        raise HTTPException(404, f"No version {version!r} of this golden set is kept.")
    return _load(workspace.store, plan.name, version)


Opened = Annotated[GoldenSet, Depends(open_version)]


def dated_versions(store: Store, plan: Plan) -> list[KeptVersion]:
    """The current version, and then the others from the newest. One with no date of its own takes its first run's."""
    current = plan.golden.version
    versions = {each: describe_version(store, plan.name, each) for each in [current, *list_versions(store, plan.name)]}
    versions[current].cases = len(plan.golden.cases)
    if undated := {version for version, kept in versions.items() if kept.at is None}:
        archive = Archive(store, plan.name)
        for run in map(archive.run, archive.run_ids()):
            if run.candidate.golden in undated:
                versions[run.candidate.golden].at = run.started
    never = datetime.min.replace(tzinfo=UTC)
    return sorted(versions.values(), key=lambda kept: (kept.version == current, kept.at or never), reverse=True)
