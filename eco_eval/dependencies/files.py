"""Which files are a system's. All of its project's are, except for one short list that is known to be harmless."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import translate
from functools import cache, cached_property
from pathlib import Path

from eco_eval.dependencies.contents import Contents, contents_of
from eco_eval.errors import BadInput
from eco_eval.progress import printed_to
from eco_eval.store.project import HOME_NAME, Project

MOST_FILES = 50_000
MARKS_OF_A_PROJECT = ("pyproject.toml", "package.json", ".git")

_NEVER = re.compile(rf"__pycache__|node_modules|(site|dist)-packages|\.git|{re.escape(HOME_NAME)}|.*\.egg-info")
_MARKS_OF_ANOTHER = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "ecosystem.yaml"}
_TEST = re.compile(
    r"__tests__|conftest\.py|test_.*\.(py|sh)|.*_(test|spec)\.(py|go|rb|sh)|.*\.(test|spec)\.[cm]?[jt]sx?"
)
_BESIDE_A_DATABASE = re.compile(r".*(db|sqlite3?)-(wal|shm|journal)")
"""What these hold counts with the database itself."""
_SCRAP = re.compile(
    rf".*\.(log(\.[\d-]+)?|ipynb|py[co]|swp|orig|rej|pid)|.*~|#.*#|nohup\.out|{_BESIDE_A_DATABASE.pattern}"
)
_AT_THE_TOP = re.compile(r"tests?|logs?|notebooks|htmlcov|coverage(\.xml)?")
_NAMED_NOTE = re.compile(r"(readme|notes?|todo|changelog|licen[sc]e|contributing)(\.(md|txt|rst))?", re.IGNORECASE)
_SECRET_FILE = re.compile(
    r"^/(var/)?run/secrets/|/\.(aws|ssh)/|\.(pem|crt)$|/\.(netrc|pgpass|npmrc|pypirc)$|/credentials\.json$"
)
_NAMED_LIKE_A_SECRET = re.compile(
    r"(\.key|/\.?(credentials|secrets?|token|password|(\w+[_-])?api[_-]?(key|token))(\.txt)?)$"
)
_BUILDS = (".next", ".nuxt", ".output", ".svelte-kit")
"""Hidden folders that a Node service runs from."""
_DEVICES = ("/proc/", "/sys/", "/dev/")
_MACHINES = ("/etc/", "/usr/", "/bin/", "/sbin/", "/lib", "/var/log/", "/System/", "/Library/", "C:\\Windows\\")
_OURS = str(Path(__file__).parents[1]) + os.sep


def is_env_file(path: str) -> bool:
    return bool(re.search(r"(\.env|[/\\]\.env\.(?!example|sample|template)[\w.-]+)$", path))


def is_secret_file(path: str) -> bool:
    """faq/password.txt is no secret, so one that is only named like one must also hold a single word or a PEM key."""
    if _NAMED_LIKE_A_SECRET.search(name := path.replace(os.sep, "/")):
        with suppress(OSError), open(path, "rb") as file:
            return bool(re.fullmatch(rb"\s*([!-~]{8,}\s*|-----BEGIN.*)", file.read(8192), re.DOTALL))
    return bool(_SECRET_FILE.search(name))


def is_environment(folder: str) -> bool:
    marks = (os.path.join(folder, name) for name in ("pyvenv.cfg", "conda-meta"))
    return os.path.basename(folder) == "node_modules" or any(map(os.path.exists, marks))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


class ProjectFiles:
    """The files of the project that an ecosystem is in. A path is absolute, and a name is as it is stored and shown."""

    def __init__(self, folder: Path, project: Project, ignore: Sequence[str] = (), beside: Iterable[str] = ()) -> None:
        """`beside` are the files and folders that say how the system is measured, such as its cases and traffic."""
        self.folder, self.project, self._ignore = str(folder), project, ignore
        self._beside = {os.path.abspath(folder / name) for name in beside}
        self._relative = cache(lambda place: os.path.relpath(place, self.folder))

    @cached_property
    def root(self) -> str:
        places = map(str, (Path(self.folder), *Path(self.folder).parents))
        marked = (at for at in places if any(os.path.exists(os.path.join(at, mark)) for mark in MARKS_OF_A_PROJECT))
        return next(marked, self.folder)

    @property
    def contents(self) -> Contents:
        return contents_of(self.project)

    def name_of(self, path: str) -> str:
        """A path that moves with the project is named from the ecosystem's folder, so that any checkout finds it."""
        if not is_within(path, self.checkout):
            return path
        if is_within(self.folder, path):
            return self._relative(path).replace(os.sep, "/")
        folder, name = os.path.split(path)
        return os.path.join(self._relative(folder), name).replace(os.sep, "/").removeprefix("./")

    def path_of(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))

    def ignores(self, name: str) -> bool:
        """Whether `ignore:` names this file, a folder above it, this variable or this package."""
        return bool(self._ignored.match(name))

    def matcher(self, patterns: Iterable[str]) -> re.Pattern[str]:
        """Globs start from the ecosystem's folder, or from the project's if their first part is found only there."""
        spellings = []
        for pattern in patterns:
            pattern = os.path.normpath(os.path.expanduser(pattern.removeprefix("$").strip("{}")))
            first = pattern.partition(os.sep)[0]
            names = [self.name_of(pattern) if os.path.isabs(pattern) else pattern.replace(os.sep, "/")]
            if first != ".." and not os.path.lexists(self.path_of(first)):
                names += [self.name_of(os.path.join(self.root, pattern))] * Path(self.root, first).exists()
            for name in names:
                spellings += [name, name.replace("**/", ""), name.removesuffix("/**"), f"{name}/*"]
        return re.compile("|".join(map(translate, spellings)) or "(?!)")

    def walk(self, top: str, with_notes: bool) -> list[str]:
        """The files at or below `top` that count. Links are followed.

        A note that a worker saw nobody open is harmless. Where it cannot see, prompt.md is no note: `with_notes`.
        """
        found: list[str] = []
        waiting = [(top, frozenset[str]())] if os.path.isdir(top) else []
        while waiting:
            folder, above = waiting.pop()
            entries = _entries_of(folder)
            is_another = not is_within(self.folder, folder) and folder != top and _MARKS_OF_ANOTHER & entries.keys()
            if is_another or (real := os.path.realpath(folder)) in above:
                continue
            for name, entry in entries.items():
                if self.is_harmless(folder, name) or (self.is_note(folder, name) and not with_notes):
                    continue
                if entry.is_dir():
                    waiting.append((entry.path, above | {real}))
                elif entry.is_file():
                    found.append(entry.path)
            if len(found) > MOST_FILES:
                raise self._too_many(top, found)
        return found

    def is_harmless(self, folder: str, name: str) -> bool:
        """Unless the run opened it."""
        path = os.path.join(folder, name)
        if name[0] == "." and not (is_env_file(path) or name in _BUILDS):
            return True
        if folder.endswith(_BUILDS) and name in ("cache", "trace", "dev"):
            return True
        if name in ("ecosystem.yaml", "ecosystem.schema.json"):
            return True
        if folder in (self.root, self.folder) and (_AT_THE_TOP.fullmatch(name) or _NAMED_NOTE.fullmatch(name)):
            return not is_within(self.folder, path)
        is_listed = _NEVER.fullmatch(name) or _TEST.fullmatch(name) or _SCRAP.fullmatch(name) or is_secret_file(path)
        if is_listed or path in self._beside or path in self._state:
            return not is_within(self.folder, path)
        return bool(self._ignore) and self.ignores(self.name_of(path))

    def is_note(self, folder: str, name: str) -> bool:
        is_loose = folder in (self.root, self.folder) and (name == "docs" or name.endswith((".md", ".rst")))
        return (
            (is_loose and not is_within(self.folder, os.path.join(folder, name)))
            or name in _BUILDS
            or ("." in name and bool(_NAMED_NOTE.fullmatch(name)))
        )

    def is_walked(self, path: str) -> bool:
        """Whether every walk of the project would find this path."""
        return is_within(path, self.root) and not self._left_out_at(path)

    def _left_out_at(self, path: str) -> str | None:
        """The file or folder at which a walk of the project turns back, on its way to this path."""
        parts = (str(each) for each in (*reversed(Path(path).parents), Path(path)))
        for part in (part for part in parts if not is_within(self.root, part)):
            is_another = not is_within(self.folder, part) and os.path.exists(os.path.join(part, "ecosystem.yaml"))
            if is_another or self.is_harmless(*os.path.split(part)) or self.is_note(*os.path.split(part)):
                return part
        return None

    def names_in(self, folder: str) -> list[str]:
        """What a program that lists this folder finds, besides what the project's walk does."""
        is_top = folder in (self.root, self.folder)
        names = (name for name in _entries_of(folder) if not self.is_harmless(folder, name))
        is_walked = is_top or self.is_walked(folder)
        return sorted(name for name in names if not is_walked or self.is_note(folder, name))

    def may_count(self, path: str, by_library: bool = False) -> bool:
        """Whether a file that the system used can be part of it. Libraries keep certificates and downloads."""
        if path.startswith(_DEVICES) or _BESIDE_A_DATABASE.fullmatch(path) or is_secret_file(path):
            return False
        if self.ignores(self.name_of(path)):
            return False
        if is_within(path, self.folder) and not is_within(self.folder, str(self.project.home)):
            below = path[len(self.folder) :]
        elif path.startswith(_OURS) or any(is_within(path, place) for place in self._state):
            return False
        elif is_within(path, self.root):
            below = path[len(self.root) :]
        elif by_library and path.startswith((*_MACHINES, os.path.expanduser(f"~{os.sep}."))):
            return False
        else:
            below = path
        return not any(map(_NEVER.fullmatch, below.split(os.sep)))

    def named(self, path: str, is_unseen: bool) -> str | None:
        """What counts, beyond the project's walk, because the system's code or settings spell out this path."""
        if (
            not self.may_count(path, by_library=True)
            or is_environment(path)
            or _SCRAP.fullmatch(os.path.basename(path))
        ):
            return None
        if any(is_within(place, path) for place in (self.root, self.folder, str(self.project.home))):
            return None
        if not is_within(path, self.root):
            shared = (Path.home(), Path(tempfile.gettempdir()), *map(Path, ("/var", "/run", "/mnt", "/media", "/opt")))
            is_shared = any(is_within(str(each), path) for each in shared)
            is_shared |= bool(re.fullmatch(r"(python|node)[\d.]*(\.exe)?", os.path.basename(path)))
            return None if is_shared or f"{path}/".startswith(_DEVICES + _MACHINES) else path
        name = os.path.basename(left_out := self._left_out_at(path) or "")
        if name.startswith(".") or name == "docs":
            return path
        if not (left_out and is_unseen) or _AT_THE_TOP.fullmatch(name) or left_out in self._beside:
            return None
        # One word may be a label as well as a folder's name, so another ecosystem counts only if a file in it is named.
        return left_out if os.path.isfile(path) or _NAMED_NOTE.fullmatch(name) else None

    def is_printed_to(self, path: str) -> bool:
        try:
            return ((status := os.stat(path)).st_dev, status.st_ino) in self._printed_to
        except OSError:
            return False

    @cached_property
    def _printed_to(self) -> set[tuple[int, int]]:
        return printed_to()

    @cached_property
    def _ignored(self) -> re.Pattern[str]:
        return self.matcher(self._ignore)

    @cached_property
    def _state(self) -> set[str]:
        """Where eco_eval, Dagster and MLflow write."""
        named = (os.environ.get(name, "") for name in ("ECO_EVAL_STORE", "DAGSTER_HOME", "MLFLOW_TRACKING_URI"))
        return {
            str(self.project.home),
            *(os.path.abspath(place.removeprefix("sqlite:///")) for place in named if place),
        }

    @cached_property
    def checkout(self) -> str:
        """What is copied together: the git checkout, or else the topmost folder below a shared one, such as /tmp."""
        folder = Path(self.root)
        shared = {Path.home(), *Path.home().parents, *folder.parents[-2:]}
        in_git = (place for place in (folder, *folder.parents) if (place / ".git").exists())
        unshared = (place for place in reversed(folder.parents) if place not in shared)
        return str(next(in_git, None) or next(unshared, folder))

    def _too_many(self, top: str, found: Sequence[str]) -> BadInput:
        from collections import Counter

        largest = Counter(path[len(top) + 1 :].partition(os.sep)[0] for path in found).most_common(1)[0][0]
        line = f'ignore: ["{self.name_of(os.path.join(top, largest))}"]'
        return BadInput(
            f"{top} has more than {MOST_FILES:,} files, and each would count as part of the system. Most of those seen "
            f"are in {largest}. If they cannot change an answer, add `{line}` to ecosystem.yaml."
        )


def _entries_of(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except OSError:  # the system cannot list it either
        return {}
