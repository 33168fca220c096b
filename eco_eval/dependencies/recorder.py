"""Turns a trail into a run's dependencies while the run goes on, so that a killed run has them too."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from eco_eval.dependencies.contents import ABSENT, Stamp, contents, stamp_of
from eco_eval.dependencies.imports import file_of
from eco_eval.dependencies.packages import distribution_name, metadata_of
from eco_eval.dependencies.places import LOG, MACHINE_VARIABLE, NAMED_LIKE_A_LOG, is_installed
from eco_eval.dependencies.present import Present
from eco_eval.dependencies.record import OUTPUT, UNSTEADY, Dependencies, Dependency
from eco_eval.dependencies.trail import SCORERS, Sighting, Trail, look_at
from eco_eval.secrets import is_secret

SQLITE = re.compile(r"\.(db|sqlite3?)(-wal)?$")


class DependencyRecorder:
    """Passes to `save` each dependency that is not `saved` yet. Any thread may call `keep_up`."""

    def __init__(
        self, trail: Trail, present: Present, saved: Dependencies, save: Callable[[Sequence[Dependency]], None]
    ) -> None:
        self._trail, self._present, self._saved, self._save = trail, present, saved, save
        self._sightings_done = 0
        self._scorer_modules: tuple[int, set[str]] = (0, set())
        self._turn = threading.Lock()

    def keep_up(self) -> None:
        """Save what has been seen since the last time. Call it before storing a result that rests on that."""
        if self._sightings_done < len(self._trail.sightings):
            with self._turn:
                self._record(self._sightings_done)

    def finish(self) -> None:
        """Look at everything once more, to catch what changed after it was first used."""
        with self._turn:
            self._record(0)
        contents().save()

    def _record(self, start: int) -> None:
        trail = self._trail
        sightings = trail.sightings[start:]
        if any(sighting.kind == "folder" for sighting in sightings):
            trail.accept_writes_of_children()
        if self._scorer_modules[0] != len(trail.importers):
            self._scorer_modules = (len(trail.importers), _modules_of_scorers_alone(trail))
        found = [dependency for sighting in sightings for dependency in self._dependencies(sighting)]
        if new := list(filter(self._saved.add, found)):
            self._save(new)
        self._sightings_done = start + len(sightings)

    def _dependencies(self, sighting: Sighting) -> Iterator[Dependency]:
        trail, present = self._trail, self._present
        module, kind, place, look = sighting
        scoring = module in self._scorer_modules[1] or (not module and not (trail.target_modules or trail.has_children))
        if kind == "package":
            yield from self._package(place, scoring)
        elif kind == "variable":
            if self._is_a_setting(place, look):
                yield Dependency(kind, place, present.state_of(kind, place, look), scoring)
        elif kind in ("listing", "folder"):
            yield from self._listing(sighting, scoring)
        elif trail.has_children and present.name_of(place) in present.measuring:
            return
        else:
            yield self._file(sighting, scoring)
            if place == module:
                for imported in contents().of(module).imports:
                    yield from self._package(imported, scoring)

    def _file(self, sighting: Sighting, scoring: bool) -> Dependency:
        trail, present = self._trail, self._present
        _, kind, path, look = sighting
        name = present.name_of(path)
        # What is ignored may be huge, so it is not read. Should it count again, the evidence is stale.
        state = "ignored" if present.ignores(name) else present.state_of(kind, path, look)
        changed = kind == "file" and stamp_of(path) != look
        if trail.has_written(path) or (changed and (path in trail.databases or LOG.search(name))):
            is_output = kind == "presence" or state == ABSENT or self._is_a_log(name, path, look)
            return Dependency(kind, name, OUTPUT if is_output else state, scoring, rewritten=True)
        found = Dependency(kind, name, state, scoring)
        # Once it has been hashed, a file that was only saved again keeps its state, and an edited one conflicts.
        return Dependency(kind, name, UNSTEADY, scoring) if changed and not self._saved.find(found) else found

    def _is_a_log(self, name: str, path: str, before: Stamp | None) -> bool:
        """Of a file that the run has written. How a child process opened it is not known, so growth has to tell."""
        if NAMED_LIKE_A_LOG.search(name):
            return True
        if SQLITE.search(name):
            return not (self._trail.has_query or self._trail.has_children)
        return self._trail.has_children and before is not None and (stamp_of(path) or before)[0] > before[0]

    def _listing(self, sighting: Sighting, scoring: bool) -> Iterator[Dependency]:
        trail, present = self._trail, self._present
        _, kind, pattern, paths = sighting
        written = [path for path in look_at(kind, pattern) if trail.has_written(path)]
        for path in written:
            if not trail.has_read(path):
                yield Dependency("file", present.name_of(path), OUTPUT, scoring, rewritten=True)
        # A folder that holds only the code's own files is a cache or a log.
        is_own = kind == "listing" and bool(written) and set(paths) <= set(written)
        state = OUTPUT if is_own else present.state_of(kind, pattern, paths)
        yield Dependency(kind, present.name_of(pattern), state, scoring, rewritten=is_own)

    def _package(self, module: str, scoring: bool) -> Iterator[Dependency]:
        package, file = module.partition(".")[0], file_of(sys.modules.get(module))
        if not file or package in sys.stdlib_module_names or package == "eco_eval":
            return
        if metadata := metadata_of(module, file):
            if is_installed(file, self._trail.folder):
                # If that folder is gone, this process runs another version than the one that is installed now.
                name = distribution_name(metadata)
                state = self._present.state_of("package", name, None) if metadata.is_dir() else UNSTEADY
                yield Dependency("package", name, state, scoring)
            else:
                path = str(metadata / "METADATA")
                yield Dependency("file", self._present.name_of(path), contents().of(path).digest, scoring)

    def _is_a_setting(self, name: str, values: dict[str, str]) -> bool:
        """Whether a variable can change an answer.

        A secret cannot, nor can the path of a log. A missing secret can, since the code may then use a stub.
        """
        value = values.get(name) or os.environ.get(name, "")
        names_output = value and self._trail.has_written(path := os.path.abspath(value))
        if names_output and not any(
            each == path or each.startswith(path + os.sep) for each in self._trail.files_read()
        ):
            return False
        return not (MACHINE_VARIABLE.fullmatch(name) or (value and is_secret(name, value)))


def _modules_of_scorers_alone(trail: Trail) -> set[str]:
    """The modules that scorers brought in, less any that the system names and would find already imported."""
    importers = trail.importers.copy()
    scorers = {SCORERS}
    for module, importer in importers.items():  # an importer comes before what it imports
        if importer in scorers:
            scorers.add(module)
    named, unread = set(trail.target_modules), importers.keys() - scorers
    while True:
        named.update(part for module in unread for name in contents().of(module).imports for part in name.split("."))
        if not (unread := {module for module in scorers if _last_name(module) in named}):
            return scorers
        scorers -= unread


def _last_name(module: str) -> str:
    return os.path.basename(module.removesuffix(".py").removesuffix(f"{os.sep}__init__"))
