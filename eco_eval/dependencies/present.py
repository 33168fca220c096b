"""How the things that a run depended on stand now, and which of them have changed."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from eco_eval.dependencies.contents import ABSENT, EMPTY, settings_in
from eco_eval.dependencies.files import ProjectFiles, is_env_file
from eco_eval.dependencies.record import EDITED, OPEN, OUTPUT, TREES, UNSTEADY, Dependencies, Dependency
from eco_eval.dependencies.variables import Hasher, values_of
from eco_eval.store.digest import digest

COMPARED = ("file", "settings", "names", "variable", "package", "upstream")
"""The kinds that have a state to compare. The others, such as trees, only say where to look."""


class Change(NamedTuple):
    text: str
    ignored_as: str = ""
    """How `ignore:` would name it."""


class Present:
    """One ecosystem's files, variables and packages. It looks at each only once, so make a new one to look again."""

    def __init__(
        self,
        project: ProjectFiles,
        hasher: Hasher,
        packages: Callable[[], Mapping[str, str]],
        upstream: Mapping[str, str],
        scorers: Collection[str],
    ) -> None:
        """`scorers` are the names of the Python files that only today's scorers import."""
        self.project, self.hasher, self._upstream, self._scorers = project, hasher, upstream, scorers
        self._packages, self._walk, self._contents = cache(packages), cache(project.walk), project.contents
        self.states: dict[tuple[str, str], str] = {}

    def changes(self, dependencies: Dependencies) -> list[Change]:
        """What is no longer as the run found it."""
        counting = [*filter(self._counts, dependencies), *self._new_files(dependencies)]
        found = [change for each in counting for change in self._differences(each, self.state_of(each.kind, each.name))]
        self._contents.save()
        return list(dict.fromkeys(found))

    def differ(self, one: Dependencies, other: Dependencies) -> bool:
        """Whether two runs found anything that they both used in different states, or had different projects."""
        are_whole = one.has_project and other.has_project
        for first, second in ((one, other), (other, one)):
            for each in filter(self._counts, first):
                if twin := second.find(each.kind, each.name):
                    if self._counts(twin) and any(self._differences(each, twin.state)):
                        return True
                elif are_whole and self._is_in_project(each):
                    return True
        return False

    def counted(self, dependencies: Dependencies) -> list[tuple[str, str]]:
        """The name and stored state of each that counts, in a fixed order."""
        return sorted((each.name, each.state) for each in dependencies if each.state and self._counts(each))

    def fingerprint(self, dependencies: Dependencies) -> str:
        """A hash of how they all stand now."""
        counting = [*filter(self._counts, dependencies.without_rewritten()), *self._new_files(dependencies)]
        return digest(sorted((each.name, self.state_of(each.kind, each.name)) for each in counting))

    def state_of(self, kind: str, name: str) -> str:
        if (kind, name) not in self.states:
            self.states[kind, name] = self._look_at(kind, name)
        return self.states[kind, name]

    def _look_at(self, kind: str, name: str) -> str:
        match kind:
            case "file":
                return self._contents.of(self.project.path_of(name)).digest
            case "settings":
                return self.hasher.of_settings(settings_in(self.project.path_of(name)))
            case "names":
                return "\n".join(self.project.names_in(self.project.path_of(name)))
            case "variable":
                return self.hasher.of_variable(name, values_of(name, os.environ))
            case "package":
                return self._packages().get(name, ABSENT)
        return "\n".join(f"{asset} {version}" for asset, version in sorted(self._upstream.items()))

    def _counts(self, each: Dependency) -> bool:
        return each.kind in COMPARED and each.state not in (OUTPUT, OPEN) and not self.project.ignores(each.name)

    def _is_in_project(self, each: Dependency) -> bool:
        is_there = each.kind == "file" and each.state != ABSENT and each.name not in self._scorers
        return is_there and self.project.is_walked(self.project.path_of(each.name))

    def _new_files(self, dependencies: Dependencies) -> Iterator[Dependency]:
        """Each as the run would have recorded it, had it looked."""
        project = self.project
        for tree in (each for each in dependencies if each.kind in TREES and not project.ignores(each.name)):
            for path in self._walk(project.path_of(tree.name), tree.kind != "tree"):
                kind, name = "settings" if is_env_file(path) else "file", project.name_of(path)
                if not (dependencies.find(kind, name) or name in self._scorers or self._is_ours(path)):
                    yield Dependency(kind, name, ABSENT if kind == "file" else "")

    def _is_ours(self, path: str) -> bool:
        return self.project.is_printed_to(path) or self._contents.of(path).is_result

    def _differences(self, then: Dependency, now: str) -> Iterator[Change]:
        if then.state == now or (then.state == EMPTY and self._is_ours(self.project.path_of(then.name))):
            return  # `| tee FILE` makes the file before the run, and fills it afterwards
        name = then.name
        if then.kind in ("settings", "names", "upstream") and then.state != UNSTEADY:
            yield from self._lines_changed(then, set(then.state.splitlines()), set(now.splitlines()))
            return
        subject = {"variable": "the variable ", "package": "the package "}.get(then.kind, "") + name
        if then.state in (UNSTEADY, EDITED):
            how = "changed during the run"
        elif now == ABSENT:
            how = {"variable": "is no longer set", "package": "is not installed"}.get(then.kind, "is gone")
        elif then.state == ABSENT:
            how = "is now set" if then.kind == "variable" else "is new"
        else:
            how = f"went from {then.state} to {now}" if then.kind == "package" else "changed"
        yield Change(f"{subject} {how}", f"${name}" if then.kind == "variable" else name)

    def _lines_changed(self, then: Dependency, before: set[str], after: set[str]) -> Iterator[Change]:
        for line in sorted(before ^ after):
            first, _, rest = line.partition(" ")
            if then.kind == "upstream":
                yield from [Change(f"the upstream asset {first} was rebuilt")] * (line in after)
            elif then.kind == "settings":
                yield from [Change(f"{rest} in {then.name} changed", f"${rest}")] * (not self.project.ignores(rest))
            elif not self._is_ours(path := self.project.path_of(f"{then.name}/{line}")):
                name = self.project.name_of(path)
                yield Change(f"{name} is {'new' if line in after else 'gone'}", name)
