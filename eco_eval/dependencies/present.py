"""How the things that a run depended on stand now, and which of them have changed."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from eco_eval.dependencies.contents import ABSENT, contents
from eco_eval.dependencies.packages import installed_version
from eco_eval.dependencies.places import LOG, MACHINE_VARIABLE, NOTE_OR_TEST
from eco_eval.dependencies.record import OUTPUT, UNSTEADY, Dependencies, Dependency
from eco_eval.dependencies.trail import Kind, look_at
from eco_eval.secrets import is_secret, without_secrets
from eco_eval.store.digest import digest
from eco_eval.store.homes import git_root

LISTS = ("listing", "folder", "upstream")
"""The kinds whose state is a list of names."""


def is_ignored(name: str, patterns: Sequence[str]) -> bool:
    """Whether `ignore:` names this file, a folder above it, this variable or this package."""
    for pattern in patterns:
        pattern = os.path.normpath(pattern.removeprefix("$").strip("{}"))
        spellings = {pattern, pattern.replace("**/", ""), f"{pattern}/*"}
        if any(fnmatchcase(name, spelling) for spelling in spellings):
            return True
    return False


class Present:
    """One ecosystem's files, variables and packages. It looks at each only once, so make a new one to look again."""

    def __init__(
        self, folder: Path, salt: str, ignore: Sequence[str], measuring: Iterable[Path], upstream: Mapping[str, str]
    ) -> None:
        self.folder, self._salt, self._upstream = str(folder), salt, upstream
        self._ignore = [self.name_of(each) if os.path.isabs(each) else each for each in map(os.path.expanduser, ignore)]
        self.measuring = {self.name_of(str(path)) for path in measuring}
        """The config and the cases, which are in the folder and are no part of the system."""
        self._contents = contents()
        self._states: dict[tuple[Kind, str], str] = {}

    def changes(self, dependencies: Dependencies) -> list[str]:
        """What is no longer as the run found it, each in a few words."""
        outputs = dependencies.outputs()
        found = [
            change
            for each in dependencies
            if self._counts(each)
            for change in self._differences(each, self._state_now(each.kind, each.name), outputs)
        ]
        self._contents.save()
        return list(dict.fromkeys(found))

    def differ(self, one: Dependencies, other: Dependencies) -> bool:
        """Whether two runs found anything that they both used in different states."""
        outputs = one.outputs() | other.outputs()
        pairs = ((each, other.find(each)) for each in one if self._counts(each) and each.name not in outputs)
        return any(twin and any(self._differences(each, twin.state, outputs)) for each, twin in pairs)

    def counted(self, dependencies: Dependencies) -> list[tuple[str, str]]:
        """The name and stored state of each that counts, in a fixed order."""
        return sorted((each.name, each.state) for each in dependencies if each.state and self._counts(each))

    def fingerprint(self, dependencies: Dependencies) -> str:
        """A hash of how they all stand now."""
        counting = (each for each in dependencies.without_rewritten() if self._counts(each))
        return digest(sorted((each.name, self._state_now(each.kind, each.name)) for each in counting))

    def state_of(self, kind: Kind, name: str, look: Any) -> str:
        """The state to store for something that looked like this. A path is absolute here."""
        match kind:
            case "file":
                return self._contents.of(name).digest
            case "presence":
                return "present" if look else ABSENT
            case "listing" | "folder":
                return "\n".join(map(self.name_of, look))
            case "variable":
                return "secret" if name in look and is_secret(name, look[name]) else self._hash_of(look)
            case "package":
                return installed_version(name) or ABSENT
            case "upstream":
                return "\n".join(f"{asset} {version}" for asset, version in sorted(self._upstream.items()))

    def name_of(self, path: str) -> str:
        """A path that moves with the project is stored from the ecosystem's folder, so that any checkout finds it."""
        if path.startswith(self.folder + os.sep):
            return path[len(self.folder) + 1 :]
        return os.path.relpath(path, self.folder) if (path + os.sep).startswith(self._project + os.sep) else path

    def ignores(self, name: str) -> bool:
        return is_ignored(name, self._ignore)

    @cached_property
    def _project(self) -> str:
        """Without git, it is the topmost folder below a shared one, such as /tmp or the user's own."""
        if root := git_root(folder := Path(self.folder)):
            return str(root)
        shared = {Path.home(), *Path.home().parents, *folder.parents[-2:]}
        return str(next((place for place in reversed(folder.parents) if place not in shared), folder.parent))

    def _counts(self, dependency: Dependency) -> bool:
        return dependency.state != OUTPUT and not self.ignores(dependency.name)

    def _state_now(self, kind: Kind, name: str) -> str:
        if (kind, name) not in self._states:
            is_path = kind not in ("variable", "package", "upstream")
            place = os.path.normpath(os.path.join(self.folder, name)) if is_path else name
            self._states[kind, name] = self.state_of(kind, place, None if kind == "file" else look_at(kind, place))
        return self._states[kind, name]

    def _hash_of(self, variables: Mapping[str, str]) -> str:
        settings = {}
        for name, value in variables.items():
            if not MACHINE_VARIABLE.fullmatch(name) and (setting := without_secrets(name, value)) is not None:
                # A value may hold the path of the checkout.
                head, slash, path = setting.partition(self._project + os.sep)
                settings[name] = (head + self.name_of(slash + path) if slash else setting).encode(errors="replace")
        return digest([self._salt, settings]) if settings else ABSENT

    def _differences(self, then: Dependency, now: str, outputs: set[str]) -> Iterator[str]:
        subject = {"variable": "the variable ", "package": "the package "}.get(then.kind, "") + then.name
        if then.state == UNSTEADY:
            yield f"{subject} changed during the run"
        elif then.state == now:
            return
        elif then.rewritten:
            yield f"{subject} changed (the system writes it: list it under `ignore` if it is only a cache or a log)"
        elif then.kind == "upstream":
            for line in sorted(set(now.splitlines()) - set(then.state.splitlines())):
                yield f"the upstream asset {line.partition(' ')[0]} was rebuilt"
        elif then.kind in LISTS:
            before, after = set(then.state.splitlines()), set(now.splitlines())
            for name in sorted((before ^ after) - outputs - self.measuring):
                if not (self.ignores(name) or self._is_beside_the_point(then.name, name)):
                    yield f"{name} is gone" if name in before else f"{name} is new"
        elif now == ABSENT:
            yield subject + {"variable": " is no longer set", "package": " is not installed"}.get(then.kind, " is gone")
        elif then.state == ABSENT:
            yield subject + (" is now set" if then.kind == "variable" else " is new")
        else:
            yield f"{subject} went from {then.state} to {now}" if then.kind == "package" else f"{subject} changed"

    @staticmethod
    def _is_beside_the_point(pattern: str, name: str) -> bool:
        """Code that lists the whole of the ecosystem's folder is not looking for notes, tests or logs."""
        return pattern in ("*", "**", "**/*") and bool(NOTE_OR_TEST.search(name) or LOG.search(name))
