"""Keeps what each run depended on, and says which runs still tell of the system as it is now."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import msgspec

from eco_eval.dependencies.children import note_child
from eco_eval.dependencies.present import Present
from eco_eval.dependencies.record import Dependencies, Dependency
from eco_eval.dependencies.recorder import DependencyRecorder
from eco_eval.dependencies.source import NATIVE_FILE
from eco_eval.dependencies.trail import WATCH, Trail
from eco_eval.plan.candidate import measuring_files, named_modules
from eco_eval.plan.plan import Plan
from eco_eval.run.archive import RunArchive
from eco_eval.run.log import as_lines
from eco_eval.run.records import Run
from eco_eval.store import Store
from eco_eval.user_code import trail_of

UNRECORDED = "it was made by an earlier release of eco_eval, which did not record what a run depends on"
CHANGES_NAMED = 5


def present_of(plan: Plan, store: Store) -> Present:
    ecosystem = plan.ecosystem
    salt = store.find(_salt_key(plan), str) or ""
    upstream = store.find(f"{plan.name}/upstream.json", dict[str, str]) or {}
    return Present(ecosystem.folder, salt, ecosystem.config.ignore, measuring_files(ecosystem, plan.settings), upstream)


def dependencies_of(archive: RunArchive, run_id: str) -> Dependencies:
    """They include those of the earlier runs that it adds to, or whose outputs it scores again."""
    return Dependencies(archive.store.replay(archive.key(run_id, "dependencies"), Dependency))


def changes_since(plan: Plan, archive: RunArchive, run: Run, present: Present | None = None) -> list[str]:
    """What the run depended on that is no longer the same. Its evidence counts only while this is empty."""
    if dependencies := dependencies_of(archive, run.id):
        return (present or present_of(plan, archive.store)).changes(dependencies)
    return [UNRECORDED] if _runs_local_code(plan) else []


def current_runs(plan: Plan, archive: RunArchive, runs: Iterable[Run]) -> Iterator[Run]:
    """Those of the runs whose dependencies are all as they were."""
    present = present_of(plan, archive.store)
    return (run for run in runs if not changes_since(plan, archive, run, present))


def can_resume(plan: Plan, archive: RunArchive, run: Run) -> bool:
    """A run may have been killed before it noted what it last wrote, so its own files are not held against it."""
    dependencies = dependencies_of(archive, run.id)
    if not dependencies:
        return not _runs_local_code(plan)
    return not present_of(plan, archive.store).changes(dependencies.without_rewritten())


def is_same_system(plan: Plan, archive: RunArchive, one: Run, other: Run) -> bool:
    """Whether two runs called the same system, however they scored it."""
    if one.candidate.system != other.candidate.system:
        return False
    sides = (dependencies_of(archive, run.id).of_system() for run in (one, other))
    return one.id == other.id or not present_of(plan, archive.store).differ(*sides)


def fingerprint(plan: Plan, archive: RunArchive) -> str:
    """Changes with whatever the candidate's newest run depended on. It is empty while all of that is unchanged."""
    newest = archive.run_ids(plan.candidate.hash)[:1]
    return present_of(plan, archive.store).fingerprint(dependencies_of(archive, newest[0])) if newest else ""


def in_words(changes: Sequence[str]) -> str:
    more = len(changes) - CHANGES_NAMED
    return ", ".join(changes[:CHANGES_NAMED]) + (f" and {more} more" if more > 0 else "")


def start_record(plan: Plan, archive: RunArchive, run_id: str, inherited: Iterable[Dependency] = ()) -> None:
    """Begin a run's record with the versions of the upstream assets, and with what it takes over from earlier runs."""
    store = archive.store
    with store.lock(f"{plan.name}/salt"):
        if not store.exists(_salt_key(plan)):
            store.save(_salt_key(plan), os.urandom(16).hex())
    upstream = Dependency("upstream", "deps", present_of(plan, store).state_of("upstream", "", None))
    with store.journal(archive.key(run_id, "dependencies")) as append:
        append(as_lines([*inherited, upstream]))


@contextmanager
def recording(plan: Plan, archive: RunArchive, run_id: str, *, calls: bool) -> Iterator[Callable[[], None]]:
    """Add to a run's record while its target is called, or its outputs are scored.

    Call the function that this gives before a result is stored, so that no stored result lacks its dependencies.
    """
    trail = trail_of(plan.ecosystem.folder)
    if calls:
        _note_what_the_config_names(plan, trail)
    with ExitStack() as closing:
        journal: list[Callable[[bytes], None]] = []

        def save(dependencies: Sequence[Dependency]) -> None:
            if not journal:
                journal.append(closing.enter_context(archive.store.journal(archive.key(run_id, "dependencies"))))
            journal[0](as_lines(dependencies))

        present = present_of(plan, archive.store)
        recorder = DependencyRecorder(trail, present, dependencies_of(archive, run_id), save)
        try:
            yield recorder.keep_up
        finally:
            recorder.finish()


def _note_what_the_config_names(plan: Plan, trail: Trail) -> None:
    ecosystem = plan.ecosystem
    for text in _texts(ecosystem.serving):
        if NATIVE_FILE.fullmatch(text) and os.path.isfile(path := os.path.abspath(ecosystem.folder / text)):
            trail.databases.add(path)
            trail.note(WATCH, "file", path)
    if command := getattr(plan.target, "command", None):
        words = [os.path.abspath(ecosystem.folder / word) for word in command]
        note_child(trail, WATCH, words, msgspec.json.encode([command, ecosystem.config.serving]).decode())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _runs_local_code(plan: Plan) -> bool:
    target = plan.ecosystem.config.target or {}
    return "command" in target or any(named_modules(target)) or any(map(any, map(named_modules, plan.settings.metrics)))


def _salt_key(plan: Plan) -> str:
    return f"{plan.name}/salt.json"
