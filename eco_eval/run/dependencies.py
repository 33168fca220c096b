"""Stores the files, variables and packages that each run used, and finds out which have changed since."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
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
from eco_eval.plan.upstream import upstream_versions
from eco_eval.run.log import as_lines
from eco_eval.scorers.python import PythonScorer
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.user_code import trail_of
from eco_eval.wording import some

UNRECORDED = "it was made by an earlier release of eco_eval, which did not record what a run depends on"
CHANGES_NAMED = 5


class DependencyLog:
    """Compares what an ecosystem's runs used with how it is now.

    It looks only once, so make a new one to look again.
    """

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store

    @cached_property
    def present(self) -> Present:
        plan, ecosystem = self._plan, self._plan.ecosystem
        salt = self._store.find(f"{plan.name}/salt.json", str) or ""
        measuring, upstream = measuring_files(ecosystem, plan.settings), upstream_versions(self._store, plan.name)
        return Present(ecosystem.folder, salt, ecosystem.config.ignore, measuring, upstream)

    def of(self, run_id: str) -> Dependencies:
        """What a run used, including what the earlier runs that it adds to or rescores used."""
        return Dependencies(self._store.replay(self._journal(run_id), Dependency))

    def changes_since(self, run_id: str, view: Callable[[Dependencies], Dependencies] = Dependencies) -> list[str]:
        """What the run depended on that is no longer the same. Its evidence counts only while this is empty."""
        if dependencies := self.of(run_id):
            return self.present.changes(view(dependencies))
        return [UNRECORDED] if _runs_local_code(self._plan) else []

    def begin(self, run_id: str, inherited: Iterable[Dependency]) -> None:
        """Start a run's record with what it takes over from earlier runs, and the versions of the upstream assets."""
        with self._store.journal(self._journal(run_id)) as append:
            append(as_lines([*inherited, self._upstream()]))

    @contextmanager
    def recording(self, run_id: str | None, *, calls: bool) -> Iterator[Callable[[], None]]:
        """Add to a run's record while its target is called or its outputs are scored.

        Call the function that this gives before a result is stored, so that no stored result lacks its dependencies.
        """
        trail = trail_of(self._plan.ecosystem.folder)
        if calls:
            _note_what_the_config_names(self._plan, trail)
        if run_id is None or not (calls or _has_python_scorer(self._plan)):
            yield lambda: None
            return
        with ExitStack() as closing:
            journal = cache(lambda: closing.enter_context(self._store.journal(self._journal(run_id))))
            recorder = DependencyRecorder(trail, self.present, self.of(run_id), lambda new: journal()(as_lines(new)))
            before, trail.on_rewrite = trail.on_rewrite, recorder.keep_up
            try:
                yield recorder.keep_up
            finally:
                trail.on_rewrite = before
                recorder.finish()

    def of_this_process(self) -> Dependencies:
        """What the system has used outside any run, such as in a smoke gate by itself."""
        found = Dependencies([self._upstream()])
        DependencyRecorder(trail_of(self._plan.ecosystem.folder), self.present, found, lambda _: None).finish()
        return found

    def system_of(self, run_id: str) -> str:
        """An id that two runs share when they called the same system.

        Runs on other cases may read other files. So a run joins the first known system that it does not contradict.
        """
        own, configured = self.of(run_id).of_system().without_rewritten(), self._plan.candidate.system
        if not (states := self.present.counted(own)):
            return configured
        system, folder = digest([configured, states]), f"{self._plan.name}/systems/{configured}"
        known = self._store.keys(folder)
        for key in sorted(known, key=lambda key: system not in key):
            if not self.present.differ(own, other := Dependencies(self._store.load(key, list[Dependency]))):
                if unseen := [each for each in own if not other.find(each)]:
                    self._store.save(key, [*other, *unseen])
                return key.rpartition("/")[2].removesuffix(".json")
        self._store.save(f"{folder}/{system}.json", [*own])
        return system

    def _upstream(self) -> Dependency:
        """The entry for the upstream assets.

        Every record has one, so the salt is also created here if it is missing.
        """
        with self._store.lock(key := f"{self._plan.name}/salt"):
            if not self._store.exists(f"{key}.json"):
                self._store.save(f"{key}.json", os.urandom(16).hex())
                self.__dict__.pop("present", None)
        return Dependency("upstream", "deps", self.present.state_of("upstream", "", None))

    def _journal(self, run_id: str) -> str:
        return f"{self._plan.name}/results/{run_id}/dependencies"


def in_words(changes: Sequence[str]) -> str:
    return some(changes, CHANGES_NAMED)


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
    return "command" in target or any(named_modules(target)) or _has_python_scorer(plan)


def _has_python_scorer(plan: Plan) -> bool:
    return any(isinstance(scorer, PythonScorer) for scorer in plan.scorers)
