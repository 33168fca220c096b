"""Stores the files, variables and packages that each run used, and finds out which have changed since."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property

from eco_eval.dependencies.observation import Values
from eco_eval.dependencies.present import Change, Present
from eco_eval.dependencies.record import Dependencies, Dependency
from eco_eval.dependencies.variables import Hasher
from eco_eval.plan.plan import Plan
from eco_eval.run.log import as_lines
from eco_eval.scorers.python import PythonScorer
from eco_eval.store import Store
from eco_eval.store.digest import digest
from eco_eval.store.keys import Key, Lock
from eco_eval.wording import some

UNRECORDED = Change("it was made by an earlier release of eco_eval, which did not count the whole project")
CHANGES_NAMED = 5
RUNS_KEPT_UP = 10


class DependencyLog:
    """Compares what an ecosystem's runs used with how it is now.

    It looks only once, so make a new one to look again.
    """

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store, self._code = plan, store, plan.ecosystem.code

    @cached_property
    def present(self) -> Present:
        plan, code = self._plan, self._code
        hasher = Hasher(code.files, self._store.find(Key.SALT(plan.name), str) or "")
        scorers = (scorer.python.partition(":")[0] for scorer in plan.scorers if isinstance(scorer, PythonScorer))
        only_scorers = code.files.contents.modules_in(code.folder, scorers).keys() - plan.candidate.code.keys()
        upstream = upstream_versions(self._store, plan.name)
        return Present(code.files, hasher, code.interpreter.packages, upstream, only_scorers)

    def of(self, run_id: str) -> Dependencies:
        """What a run used, including what the earlier runs that it adds to or rescores used."""
        return Dependencies(self._store.replay(self._journal(run_id), Dependency))

    def changes_since(self, run_id: str, view: Callable[[Dependencies], Dependencies] = Dependencies) -> list[Change]:
        """What the run depended on that is no longer the same. Its evidence counts only while this is empty."""
        dependencies = self.of(run_id)
        if self._code.counts_project and self._plan.target.is_local and not dependencies.has_project:
            return [UNRECORDED]
        if not dependencies and any(isinstance(scorer, PythonScorer) for scorer in self._plan.scorers):
            return [UNRECORDED]
        return self.present.changes(view(dependencies))

    def begin(self, run_id: str, inherited: Iterable[Dependency]) -> None:
        """Start a run's record with what it takes over from earlier runs, and the versions of the upstream assets."""
        self._append(run_id, [*inherited, self._upstream()])

    @contextmanager
    def recording(self, run_id: str | None, *, calls: bool) -> Iterator[Callable[[], None]]:
        """Add to a run's record while its target is called or its outputs are scored.

        Call the function that this gives before a result is stored, so that no stored result lacks its dependencies.
        """
        code, turn, done, has_result = self._code, threading.Lock(), 0, False
        with ExitStack() as closing:
            closing.enter_context(running(self._plan, self._store))
            if calls and code.counts_project and self._plan.target.is_local:
                code.observation.begin(code.serving)
            saved, noted = self.of(run_id) if run_id else Dependencies(), code.observation.noted
            journal = cache(lambda: closing.enter_context(self._store.journal(self._journal(run_id or ""))))

            def save() -> None:
                nonlocal done
                with turn:
                    unsaved, done = noted[done : (end := len(noted))], end
                    if run_id and (new := [each for each in self._as_stored(unsaved) if saved.add(each)]):
                        journal()(as_lines(new))

            def keep_up() -> None:
                nonlocal has_result
                if calls and not has_result:
                    has_result = True
                    code.look(is_starting_or_ending=True)
                if calls:
                    code.observation.search_for_edits()
                if done < len(noted):
                    save()

            try:
                save()
                yield keep_up
            finally:
                code.look(is_starting_or_ending=calls and not has_result)
                rewritten = code.observation.settle()
                save()
                DependencyLog(self._plan, self._store)._carry_forward(rewritten)

    def follow_own_writes(self) -> None:
        """Keep the earlier runs valid through what the system has rewritten as it started or ended."""
        self._code.look(is_starting_or_ending=True)
        self._carry_forward(self._code.observation.settle())

    def of_this_process(self) -> Dependencies:
        """What the system has used outside any run, such as in a smoke gate by itself."""
        return Dependencies([self._upstream(), *self._as_stored(self._code.observation.noted)])

    def system_of(self, run_id: str) -> str:
        """An id that two runs share when they called the same system.

        Runs on other cases may read other files. So a run joins the first known system that it does not contradict.
        """
        own, configured = self.of(run_id).of_system().without_rewritten(), self._plan.candidate.system
        if not (states := self.present.counted(own)):
            return configured
        system, known = digest([configured, states]), known_systems(self._store, self._plan.name, configured)
        for name in sorted(known, key=lambda name: name != system):
            if not self.present.differ(own, other := Dependencies(self._store.load(known[name], list[Dependency]))):
                if unseen := [each for each in own if not other.find(each.kind, each.name)]:
                    self._store.save(known[name], [*other, *unseen])
                return name
        self._store.save(Key.SYSTEM(self._plan.name, configured, system), [*own])
        return system

    def _as_stored(self, noted: Iterable[Dependency | Values]) -> Iterator[Dependency]:
        """A baseline's commit stands for the files of its copy, so those are left out."""
        for each in noted:
            if self._code.copy and each.kind == "package":  # what it borrows, whatever its setup has put over that
                yield Dependency("package", each.name, self.present.state_of("package", each.name))
            elif self._code.counts_project or each.kind == "variable" or os.path.isabs(each.name):
                yield each.hashed(self.present.hasher) if isinstance(each, Values) else each

    def _carry_forward(self, rewritten: Sequence[tuple[Dependency, str]]) -> None:
        """A file that the system rewrites counts as it was last left, for each run of that very system."""
        if not (rewritten and self._code.counts_project):
            return
        self.present.states |= {(each.kind, each.name): before for each, before in rewritten}
        keys = self._store.keys(Key.RUN.folder(self._plan.name))
        runs = [key.rpartition("/")[2].removesuffix(".json") for key in keys if self._plan.candidate.hash in key]
        for run_id in sorted(runs)[-RUNS_KEPT_UP:]:
            if not self.changes_since(run_id):
                self._append(run_id, [each for each, _ in rewritten])

    def _append(self, run_id: str, dependencies: list[Dependency]) -> None:
        with self._store.journal(self._journal(run_id)) as append:
            append(as_lines(dependencies))

    def _upstream(self) -> Dependency:
        """The entry for the upstream assets.

        Every record has one, so the salt is also created here if it is missing.
        """
        with self._store.lock(Lock.SALT(self._plan.name)):
            if not self._store.exists(key := Key.SALT(self._plan.name)):
                self._store.save(key, os.urandom(16).hex())
                self.__dict__.pop("present", None)
        return Dependency("upstream", "deps", self.present.state_of("upstream", ""))

    def _journal(self, run_id: str) -> str:
        return Key.DEPENDENCIES(Key.RESULTS(self._plan.name, run_id))


@contextmanager
def running(plan: Plan, store: Store | None = None) -> Iterator[None]:
    """Keeps the system's processes for the length of the block, and follows what they write when they end."""
    with plan.ecosystem.code as code:
        code.on_stop = lambda: DependencyLog(plan, store or plan.store).follow_own_writes()
        yield


def known_systems(store: Store, ecosystem: str, configured: str) -> dict[str, str]:
    """The id and the key of each system that has been run with this config and code."""
    keys = store.keys(Key.SYSTEM.folder(ecosystem, configured))
    return {key.rpartition("/")[2].removesuffix(".json"): key for key in keys}


def in_words(changes: Sequence[Change]) -> str:
    return some([change.text for change in changes], CHANGES_NAMED)


def how_to_ignore(changes: Sequence[Change]) -> str:
    """A sentence to end a refusal with, or nothing."""
    names = list(dict.fromkeys(change.ignored_as for change in changes if change.ignored_as))
    folders = list(dict.fromkeys(name.rpartition("/")[0] or name for name in names))
    line = ", ".join(f'"{name}"' for name in (names if len(names) <= CHANGES_NAMED else folders)[:CHANGES_NAMED])
    return f". If that cannot change an answer, add `ignore: [{line}]`" if line else ""


def upstream_versions(store: Store, name: str) -> dict[str, str]:
    """By asset key. Empty unless the ecosystem is in a Dagster project that gives it `deps`."""
    return store.find(Key.UPSTREAM(name), dict[str, str]) or {}


def save_upstream_versions(store: Store, name: str, look_up: Callable[[], dict[str, str]]) -> None:
    """An asset that `look_up` has not seen built keeps its last version."""
    if not look_up().items() <= upstream_versions(store, name).items():
        with store.lock(Lock.UPSTREAM(name)):  # looking again here keeps a slow writer from bringing an older one back
            store.save(Key.UPSTREAM(name), upstream_versions(store, name) | look_up())
