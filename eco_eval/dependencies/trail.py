"""What the code of one ecosystem has been seen to use in this process."""

import os
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from eco_eval.dependencies.contents import stamp_of
from eco_eval.dependencies.places import LOG, NOTE_OR_TEST, files_in, is_a_result, is_installed, matches_of

Kind = Literal["file", "presence", "listing", "folder", "variable", "package", "upstream"]
"""`presence` is a file that was only asked after, `listing` a glob, and `folder` all that a child process may read."""
SCORERS = "<scorers>"
"""Stands for the importer of a module that a Python scorer names."""
WATCH = "<watch>"
"""Stands for the module that uses what `watch:` or the serving config names."""

_assigned: dict[str, tuple[str | None, str]] = {}
"""For each variable that users' code has set, as `load_dotenv` does, its value before and after."""


class Sighting(NamedTuple):
    """One thing that was used, and how it looked the first time."""

    module: str
    """The file of the user's module that used it. It is empty when that is not known."""
    kind: Kind
    name: str
    look: Any


class Trail:
    """Collects what an ecosystem's code uses. It lasts as long as the modules do, since they keep what they read."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.packages: set[str] = set()
        """Where the target's package is. It is the user's own code, even if it is installed."""
        self.sightings: list[Sighting] = []
        self.importers: dict[str, str] = {}
        """Each module's file, and the file of the module that first imported it."""
        self.target_modules: set[str] = set()
        self.words: set[str] = set()
        """The texts in the modules that could name a variable."""
        self.copiers: set[str] = set()
        """The modules that have gone through the whole environment, as `dict(os.environ)` does."""
        self.has_children = False
        """Whether the code has started another process, or is one."""
        self.written: set[str] = set()
        self.folders_made: set[str] = set()
        self.databases: set[str] = set()
        """The files that it opened in such a way that it may have written them."""
        self.has_query = False
        """Whether the code may read from SQLite. If not, a database that it changes is a log."""
        self.is_mixed = False
        """Whether it tells of the code both before and after an edit."""
        self.on_rewrite: Callable[[], None] = lambda: None
        """Called just before the code writes a file that it has read, since it may be killed right after."""
        self._looks: dict[tuple[Kind, str], Any] = {}
        self._noted: set[tuple[str, Kind, str]] = set()
        self._children_accepted = False

    def is_own(self, path: str) -> bool:
        if not is_installed(path, self.folder):
            return True
        return any(path == place or path.startswith(place + os.sep) for place in self.packages)

    def has_noted(self, module: str, kind: Kind, name: str) -> bool:
        return (module, kind, name) in self._noted

    def note(self, module: str, kind: Kind, name: str) -> None:
        if (module, kind, name) in self._noted or ((kind, name) not in self._looks and self.has_written(name)):
            return
        if (kind, name) not in self._looks:
            self._looks[kind, name] = look_at(kind, name)
        self.sightings.append(Sighting(module, kind, name, self._looks[kind, name]))
        self._noted.add((module, kind, name))

    def note_written(self, path: str) -> None:
        if path not in self.written:
            self.written.add(path)
            for kind in ("file", "presence"):
                if (kind, path) in self._looks:  # the recorder has to look at it again
                    self.sightings.append(Sighting("", kind, path, self._looks[kind, path]))
                    self.on_rewrite()

    def has_written(self, path: str) -> bool:
        """Whether the code wrote this file, or made a folder that holds it."""
        if path in self.written or not self.folders_made:
            return path in self.written
        while path and path not in self.folders_made:
            path = path.rpartition(os.sep)[0]
        return bool(path)

    def has_read(self, path: str) -> bool:
        return ("file", path) in self._looks

    def files_read(self) -> list[str]:
        return [name for kind, name in list(self._looks) if kind == "file"]

    def accept_writes_of_children(self) -> None:
        """A new file in the folder is a child process's, and so is one that changed before the first call was over.

        A file that first changes later was more likely edited by a person.
        """
        if (before := self._looks.get(("folder", self.folder))) is None:
            return
        self.written.update(set(look_at("folder", self.folder)).difference(before))
        if not self._children_accepted:
            self.written.update(path for path in self.files_read() if stamp_of(path) != self._looks["file", path])
            self._children_accepted = True

    def accept_own_writes(self) -> None:
        """What the code did to its own files is no reason to load it again."""
        if not (self.written or self.folders_made or self.databases or self.has_children):
            return
        self.accept_writes_of_children()
        for (kind, name), look in list(self._looks.items()):
            if kind in ("listing", "folder"):
                if all(map(self.has_written, set(now := look_at(kind, name)) ^ set(look))):
                    self._looks[kind, name] = now
            elif name in self.databases or self.has_written(name):
                self._looks[kind, name] = look_at(kind, name)

    def is_outdated(self) -> bool:
        return any(look_at(kind, name) != look for (kind, name), look in list(self._looks.items()))

    def start_again(self) -> None:
        """The modules are about to be loaded anew. What the old ones used is kept, as a run may have used them."""
        self._looks, self._noted, self.is_mixed = {}, set(), True
        self.copiers, self.has_children, self._children_accepted = set(), False, False


def look_at(kind: Kind, name: str) -> Any:
    """Something quick to get that changes when the thing does."""
    match kind:
        case "file":
            return stamp_of(name)
        case "presence":
            return os.access(name, os.F_OK)
        case "listing":
            return matches_of(name)
        case "folder":
            names = (path[len(name) + 1 :] for path in files_in(name) if not is_a_result(path))
            return sorted(
                os.path.join(name, each) for each in names if not (NOTE_OR_TEST.search(each) or LOG.search(each))
            )
        case "variable":
            return outer_values(name)
    return None


def outer_values(name: str) -> dict[str, str]:
    """The variable as the process was given it, whatever users' code has set since. `NAME_*` stands for several."""
    names = [each for each in os.environ if each.startswith(name[:-1])] if name.endswith("*") else [name]
    values = {each: _outer_value(each) for each in names}
    return {each: value for each, value in values.items() if value is not None}


def note_assignment(name: str, value: str) -> None:
    _assigned[name] = (_outer_value(name), value)


def undo_assignments() -> None:
    """Otherwise a module that is loaded again would find the values that it set the time before."""
    for name in list(_assigned):
        before = _outer_value(name)
        del _assigned[name]
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before


def _outer_value(name: str) -> str | None:
    value = os.environ.get(name)
    before, after = _assigned.get(name, (value, value))
    return before if value == after else value
