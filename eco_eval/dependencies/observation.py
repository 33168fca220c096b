"""What one start of a system rests on: its project as it was found, and what its processes were seen to use."""

import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from eco_eval.dependencies.contents import ABSENT, Stamp, settings_in, stamp_of
from eco_eval.dependencies.files import ProjectFiles, is_env_file, is_within
from eco_eval.dependencies.record import EDITED, OPEN, OUTPUT, UNSTEADY, Dependency
from eco_eval.dependencies.source import SCRIPT, FileFacts, paths_among
from eco_eval.dependencies.variables import CHOOSE_A_MODEL, Hasher, is_the_machines, values_of
from eco_eval.progress import track
from eco_eval.secrets import is_secret, learn_secret

LOG = re.compile(r"\.log(\.[\d-]+)?$")
NAMED_LIKE_A_LOG = re.compile(r"(^|[/_.-])(logs?|traces?|audit)([_.-][^/]*)?$|(^|/)logs?/", re.IGNORECASE)
"""This is enough only for a file that the system writes: audit_rules.txt is no log."""

PAUSE_PER_SEARCH = 50
"""After a search for edits, the next waits this many times as long, so that a large project slows no run."""


class Values(NamedTuple):
    """A variable or a .env file, whose state is known only to whoever has the store's salt."""

    kind: str
    name: str
    values: Mapping[str, str]
    scoring: bool

    def hashed(self, hasher: Hasher) -> Dependency:
        is_file = self.kind == "settings"
        state = hasher.of_settings(self.values) if is_file else hasher.of_variable(self.name, self.values)
        return Dependency(self.kind, self.name, state, self.scoring)


class Observation:
    """Any thread may call it. `noted` only grows, so that a recorder can keep up with it."""

    def __init__(
        self, project: ProjectFiles, packages: Callable[[], Mapping[str, str]], moved: Mapping[str, str] = {}
    ) -> None:
        """`moved` are the variables whose paths were changed to lead into a baseline's copy."""
        self.noted: list[Dependency | Values] = []
        self._project, self._packages, self._variables = project, packages, dict(os.environ)
        self._as_given = {**self._variables, **moved}
        self._found: dict[str, tuple[Stamp | None, FileFacts]] = {}
        self._listed: dict[str, list[str]] = {}
        self._trees: dict[str, bool] = {}
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._appended: set[str] = set()
        self._held: set[str] = set()
        """The files that a process of the system was found to have open for writing."""
        self._temporary_before = set(os.listdir(tempfile.gettempdir()))
        self._is_unseen = False
        self._next_search = 0.0
        self._turn = threading.RLock()

    def begin(self, named: Iterable[str]) -> None:
        """Take stock of the project, before the system starts. `named` are the texts of its serving config."""
        with self._turn:
            if self._project.root not in self._trees:
                self._add_tree(self._project.root)
                self._add_named(paths_among(named), self._project.folder)
                # docs/ holds notes, unless some program takes it for a corpus.
                texts = {text for _, facts in self._found.values() for text in (*facts.paths, *facts.joined)}
                self._add_named(["docs"] * any("docs" in text.split("/") for text in texts), self._project.folder)

    def saw(self, scoring: bool, kind: str, *about: str) -> None:
        """One thing that a worker saw."""
        with self._turn:
            if kind == "assigned":
                learn_secret(*about)
            elif kind == "variable":
                self._add_variable(about[0], scoring)
            elif kind == "package":
                self.noted += [Dependency(kind, about[0], about[1], scoring)] * (about[0] != "eco_eval")
            elif kind == "child":
                if not scoring:
                    self.runs_unseen(about)
            elif self._project.may_count(about[0], by_library=bool(about[1])):
                self._saw_path(scoring, kind, about[0])

    def runs_unseen(self, words: Iterable[str]) -> None:
        """The system has a process that no worker watches, so all that it could use counts."""
        with self._turn:
            parts = [part for word in words if len(word) < 1000 for part in re.split(r"[\s='\"]+", word)]
            if not self._is_unseen:
                self._is_unseen = True
                for top in list(self._trees):
                    self._add_tree(top)
                for path in [*filter(SCRIPT.search, self._found)]:
                    self._add_program(path, False)
                for pattern in CHOOSE_A_MODEL:
                    self._add_variable(pattern, False)
                if any(path.endswith(".py") for path in self._found):
                    self.noted += (Dependency("package", *each) for each in self._packages().items())
            self._add_named(paths_among(parts), self._project.folder)
            self._add_mentioned_modules(parts)
            for name in re.findall(r"\$\{?(\w+)", " ".join(parts)):
                self._add_variable(name, False)

    def look(self, held_open: Iterable[tuple[str, bool]], is_starting_or_ending: bool) -> None:
        """Tell which changes so far are the system's own doing. Any other is taken for a person's edit."""
        with self._turn:
            for path, is_writing in held_open:
                if self._project.may_count(path, by_library=True) and not self._project.is_printed_to(path):
                    is_output = LOG.search(path) or (is_writing and path in self._written)
                    if path not in self._found and not is_output:
                        self._add_file(path, False, idle=False)
                    self._held |= {path} if is_writing else set()
            changed = [path for path in self._changed() if path not in self._written]
            own = [path for path in changed if self._is_own_doing(path, is_starting_or_ending)]
            self._written.update(own)
            # Should the run be killed, these may change again without keeping it from being resumed.
            self.noted += (
                self._file(path, OPEN, rewritten=True) for path in own if self._project.contents.of(path).is_text
            )

    def search_for_edits(self) -> None:
        """Note the files that differ now, since an edit may be undone before the run ends or is resumed."""
        if (started := time.monotonic()) < self._next_search:
            return
        with self._turn:
            for path, (stamp, before) in self._found.items():
                if path in self._written or stamp_of(path) == stamp:
                    continue
                if is_env_file(path):  # this conflicts with the earlier note if a setting differs
                    self.noted.append(Values("settings", self._project.name_of(path), settings_in(path), False))
                elif (now := self._project.contents.of(path)).digest != before.digest:
                    self.noted += [self._file(path, EDITED)] * (not (before.is_result or now.is_result))
            self._next_search = started + PAUSE_PER_SEARCH * (time.monotonic() - started)

    def settle(self) -> list[tuple[Dependency, str]]:
        """Note how everything stands now. It gives what the system has rewritten, each with the state it had before."""
        with self._turn:
            rewritten = []
            for path in {*self._changed(), *self._written}:
                before, now = self._found.get(path, (None, FileFacts(ABSENT)))[1], self._project.contents.of(path)
                if path in self._written:
                    is_new = before.digest != now.digest
                    self.noted.append(left := self._file(path, OUTPUT if self._is_a_log(path) else now.digest, is_new))
                    rewritten += [(left, before.digest)] * is_new
                elif is_env_file(path):  # the two conflict if a setting has changed
                    name = self._project.name_of(path)
                    self.noted += [Values("settings", name, {}, False)] * (path not in self._found)
                    self.noted.append(Values("settings", name, settings_in(path), False))
                elif before.digest != now.digest and not now.is_result:
                    self.noted.append(self._file(path, UNSTEADY))
                self._found[path] = stamp_of(path), now
            for folder, names in self._listed.items():
                now_named = self._project.names_in(folder)
                if (new := {os.path.join(folder, name) for name in {*names} ^ {*now_named}}) and new <= self._written:
                    listing = Dependency("names", self._project.name_of(folder), "\n".join(now_named), rewritten=True)
                    self.noted.append(listing)
                    rewritten.append((listing, "\n".join(names)))
                    self._listed[folder] = now_named
            self._project.contents.note_written(self._written)
            self._project.contents.save()
            return rewritten

    def _saw_path(self, scoring: bool, kind: str, path: str) -> None:
        project = self._project
        if kind == "listed":
            if not os.path.exists(path):
                self._add_file(path, scoring, idle=False)
            elif path not in self._listed and not is_within(tempfile.gettempdir(), path) and not self._is_scratch(path):
                self._listed[path] = project.names_in(path)
                self.noted.append(Dependency("names", project.name_of(path), "\n".join(self._listed[path]), scoring))
        elif kind == "read":
            if path in self._found or not (path in self._written or self._is_scratch(path) or os.path.isdir(path)):
                self._read.add(path)
                self._add_file(path, scoring, idle=False)
                if path.endswith(".py"):
                    self._add_program(path, scoring)
            self._appended.discard(path)
        elif not (self._is_scratch(path) or os.path.isdir(path) or is_env_file(path)):
            self._written.add(path)
            if kind == "appended" and path not in self._read:
                self._appended.add(path)
            if path in self._found or project.is_walked(path):
                self.noted.append(self._file(path, OPEN, rewritten=True))

    def _add_tree(self, top: str) -> None:
        self._trees[top] = self._is_unseen
        self.noted.append(Dependency("unseen tree" if self._is_unseen else "tree", self._project.name_of(top), ""))
        paths = self._project.walk(top, self._is_unseen)
        with track("Reading the project's files", len(paths)) as task:
            for path in paths:
                self._add_file(path, False, idle=True)
                task.advance()

    def _add_file(self, path: str, scoring: bool, idle: bool) -> None:
        project, stamp, facts = self._project, stamp_of(path), self._project.contents.of(path)
        before = self._found.setdefault(path, (stamp, facts))[1]
        if is_env_file(path):
            self.noted.append(Values("settings", project.name_of(path), values := settings_in(path), False))
            for name, value in values.items():
                learn_secret(name, value)
            self._add_named(paths_among(values.values()), os.path.dirname(path))
        elif idle and project.is_printed_to(path):
            self._written.add(path)
            self._appended.add(path)
        elif not (idle and facts.is_result):
            # Compiled libraries and other processes read unseen.
            is_idle = idle and facts.is_text and (not self._is_unseen or path.endswith(".py"))
            is_edited = not idle and facts.is_text and path not in self._written and facts.digest != before.digest
            state = UNSTEADY if is_edited and not self._is_unseen else before.digest
            self.noted.append(Dependency("file", project.name_of(path), state, scoring, idle=is_idle))

    def _add_program(self, path: str, scoring: bool) -> None:
        """A program may copy the environment, or hand a path to a compiled library. So what it spells out counts."""
        facts = self._project.contents.of(path)
        for name in facts.variables:
            self._add_variable(name, scoring)
            if not (is_the_machines(name) or self._project.ignores(name)):
                self._add_named(paths_among(values_of(name, self._as_given).values()), self._project.folder)
        modules = [f"{name.lstrip('.').replace('.', '/')}.py" for name in facts.imports if self._is_unseen]
        self._add_named([*facts.paths, *modules], os.path.dirname(path))
        for text in facts.joined:
            places = (os.path.normpath(folder / text) for folder in Path(path).parents[:4])
            self._add_named([*map(os.path.realpath, filter(os.path.exists, places))][:1], self._project.folder)

    def _add_mentioned_modules(self, words: Iterable[str]) -> None:
        """A Python file that an unseen process may import is the system's, even if a scorer imports it too."""
        texts = [*words, *(text for _, facts in self._found.values() for text in (*facts.imports, *facts.paths))]
        mentioned = {"__init__", "__main__", *re.split(r"\W+", " ".join(texts))}
        for path in [path for path in self._found if path.endswith(".py") and Path(path).stem in mentioned]:
            self.noted.append(Dependency("file", self._project.name_of(path), self._found[path][1].digest))

    def _add_named(self, texts: Iterable[str], folder: str) -> None:
        project = self._project
        starts = {folder, project.folder, project.root} | {os.getcwd()} if texts else set()
        starts = {start for start in starts if start == folder or is_within(start, project.root)}
        paths = {os.path.normpath(os.path.join(start, os.path.expanduser(text))) for text in texts for start in starts}
        for path in filter(os.path.exists, paths - self._trees.keys() - self._found.keys()):
            if (
                (named := project.named(path, self._is_unseen))
                and named not in self._trees
                and named not in self._found
            ):
                known = set(self._found)
                self._add_tree(named) if os.path.isdir(named) else self._add_file(named, False, idle=True)
                for program in filter(SCRIPT.search, self._found.keys() - known if self._is_unseen else ()):
                    self._add_program(program, False)

    def _add_variable(self, name: str, scoring: bool) -> None:
        value = self._variables.get(name)
        if not (is_the_machines(name) or (value and is_secret(name, value))):
            self.noted.append(Values("variable", name, values_of(name, self._variables), scoring))

    def _changed(self) -> list[str]:
        paths = {*self._found, *(path for tree in self._trees.items() for path in self._project.walk(*tree))}
        return [path for path in paths if stamp_of(path) != self._found.get(path, (None,))[0]]

    def _is_own_doing(self, path: str, is_starting_or_ending: bool) -> bool:
        """No write was seen. A worker sees Python write text, but not a compiled library or another process."""
        before, now = self._found.get(path), self._project.contents
        if is_env_file(path) or (before and before[1].digest == now.of(path).digest):
            return False
        if path in self._held and not now.of(path).is_database:  # anyone may write to a database that is open
            return True
        if not self._is_unseen and (before[1] if before else now.of(path)).is_text:
            return False
        if self._is_named_a_log(path) and now.was_written(path):
            return True
        if not is_starting_or_ending:
            folder = os.path.dirname(path)
            is_top = folder in (self._project.root, self._project.folder)
            return not (before or is_top) and any(os.path.dirname(each) == folder for each in self._written)
        return not (before and before[1].is_text) or now.was_written(path) or _git_ignores(path)

    def _is_a_log(self, path: str) -> bool:
        """Of a file that the system has written. What a worker only appends to, an unseen process may read."""
        is_only_appended = path in self._appended and (not self._is_unseen or self._project.is_printed_to(path))
        is_unread = self._is_named_a_log(path) and (path not in self._read or bool(LOG.search(path)))
        return is_unread or is_only_appended or (path not in self._found and not stamp_of(path))

    def _is_named_a_log(self, path: str) -> bool:
        return bool(NAMED_LIKE_A_LOG.search(self._project.name_of(path))) and self._project.contents.of(path).is_text

    def _is_scratch(self, path: str) -> bool:
        """Whether it is in a temporary folder that the system may have made. One that was there before is data."""
        temporary = tempfile.gettempdir()
        first = path[len(temporary) + 1 :].partition(os.sep)[0]
        is_named_so = is_within(path, temporary) and re.fullmatch(r"tmp\w{8}.*|\w{8}", first)
        return bool(is_named_so) and first not in self._temporary_before

    def _file(self, path: str, state: str, rewritten: bool = False) -> Dependency:
        is_rewritten = rewritten or state == OUTPUT
        return Dependency("file", self._project.name_of(path), state, rewritten=is_rewritten, idle=True)


def _git_ignores(path: str) -> bool:
    """Such a file is built, and not written by hand."""
    import subprocess

    try:
        asked = subprocess.run(["git", "-C", os.path.dirname(path), "check-ignore", "-q", path], capture_output=True)
    except OSError:
        return False
    return asked.returncode == 0
