"""Watches users' code as it runs, and notes on the trail what it reads, writes and starts.

Python's audit events tell of files and child processes. It has none for variables or `exists`, so those are wrapped.
A read is the user's when one of their modules is on the stack, so eco_eval's and Dagster's own reads are left out.
"""

import glob
import os
import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from eco_eval.dependencies.children import note_child
from eco_eval.dependencies.contents import contents, is_env_file
from eco_eval.dependencies.places import is_never_a_dependency, is_the_machines
from eco_eval.dependencies.trail import Kind, Trail, note_assignment

MODEL_SETTING = re.compile(
    r"(^|_)(MODEL|BASE_URL|API_BASE|API_VERSION|DEPLOYMENT)(_ID|_NAME)?$|^OLLAMA_HOST$|AI_ENDPOINT$"
)
"""Of the many variables that libraries read, those that choose which model answers."""
NO_DESCRIPTOR = -1
ENVIRONMENT_MODULES = {"os", "collections.abc", "_collections_abc"}
PROCESS_MODULES = {"os", "subprocess", "asyncio", "multiprocessing", "concurrent"}


class Caller(NamedTuple):
    """The user's module that is nearest on the stack."""

    module: str
    through: list[str]
    """The names of the modules between it and the event, innermost first."""


class _Thread(threading.local):
    is_noting = False
    is_between_calls = False
    """True on the thread that calls users' code, while it is doing something else. This spares looking at its stack."""
    importer = ""


_thread = _Thread()


class Watch:
    """The process's one watch. It goes on between calls, since users' code may have threads of its own."""

    trail: Trail | None = None
    calls_under_way = 0

    @classmethod
    @contextmanager
    def calls(cls, trail: Trail) -> Iterator[None]:
        """Around calls of the code that this trail belongs to."""
        if trail.importers:
            cls.trail = trail
        cls.calls_under_way += 1
        _thread.is_between_calls = False
        try:
            yield
        finally:
            cls.calls_under_way -= 1
            _thread.is_between_calls = not cls.calls_under_way
            if trail.importers or trail.has_children:
                trail.accept_own_writes()

    @staticmethod
    @contextmanager
    def loading(importer: str) -> Iterator[None]:
        """Around the import of a module that the config names, where no module of the user's is on the stack yet."""
        _thread.importer = importer
        try:
            yield
        finally:
            _thread.importer = ""


def install() -> None:
    sys.addaudithook(_on_event)
    environment: Any = type(os.environ)
    environment.__getitem__ = _observed(environment.__getitem__, _variable_read)
    environment.__iter__ = _observed(environment.__iter__, _environment_copied)
    for owner, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
        setattr(owner, name, _observed(getattr(owner, name), _asked_after))


def find_caller(trail: Trail, frame: FrameType | None) -> Caller | None:
    """None for eco_eval's own doing. During a call, a thread with nobody's code on it is working for the user's."""
    if _thread.is_between_calls:
        return None
    through: list[str] = []
    while frame:
        if (file := frame.f_globals.get("__file__")) in trail.importers:
            return Caller(file, through)
        name = str(frame.f_globals.get("__name__"))
        if name == "eco_eval.dependencies.imports":  # the loader's own look at a module
            return None
        if name == "eco_eval.user_code" and through[-1:] == ["importlib"]:
            return Caller(_thread.importer, through)
        if name == "eco_eval.targets.python" and through and not through[-1].startswith(("eco_eval.", "inspect")):
            return Caller("", through)  # the target is a library's object, such as a chain
        if name.startswith("eco_eval.run."):
            return None
        through.append(name)
        frame = frame.f_back
    is_pooled = "concurrent.futures.thread" in through or any(name.startswith("anyio.") for name in through)
    is_ours = any(name.startswith(("eco_eval.", "dagster")) for name in through)
    return Caller("", through) if Watch.calls_under_way and is_pooled and not is_ours else None


def note_module(trail: Trail, importer: str, path: str) -> None:
    """A module of the user's is about to run."""
    source = contents().of(path)
    trail.importers.setdefault(path, importer)
    trail.note(path, "file", os.path.abspath(path))
    trail.words.update(source.words)
    for name in [*source.settings, *(source.words if trail.copiers else ())]:
        trail.note(path, "variable", name)
    trail.has_query |= source.has_query
    starts = {*map(str, Path(path).parents[:4]), trail.folder} if source.native_files else set()
    folders = (os.path.join(start, name) for start in starts for name in ("", *source.folders))
    for folder in filter(os.path.isdir, folders):
        for file in (os.path.abspath(os.path.join(folder, name)) for name in source.native_files):
            if os.path.isfile(file):
                trail.databases.add(file)
                trail.note(path, "file", file)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _HANDLERS and not _is_routine(event, arguments[0] if arguments else None):
        _handle(_HANDLERS[event], arguments)


def _is_routine(event: str, subject: object) -> bool:
    """Importing a large library raises thousands of these, each with a deep stack."""
    if event == "exec":
        return (
            not isinstance(subject, CodeType) or subject.co_filename[:1] == "<" or "-packages/" in subject.co_filename
        )
    return event == "open" and isinstance(subject, str) and subject.endswith(".pyc")


def _observed(function: Callable[..., Any], handler: Callable[..., None]) -> Callable[..., Any]:
    @wraps(function)
    def observed(*arguments: Any, **options: Any) -> Any:
        _handle(handler, arguments)
        return function(*arguments, **options)

    return observed


def _handle(handler: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    if (trail := Watch.trail) is None or _thread.is_noting or _thread.is_between_calls:
        return
    _thread.is_noting = True
    try:
        if caller := find_caller(trail, sys._getframe(1).f_back):
            handler(trail, caller, *arguments)
    except (TypeError, ValueError, OSError):  # a descriptor in place of a path, or a call that is about to fail
        pass
    finally:
        _thread.is_noting = False


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))


def _is_importing(caller: Caller) -> bool:
    return "importlib._bootstrap" in caller.through


def _note_path(trail: Trail, caller: Caller, kind: Kind, path: str) -> None:
    if trail.has_noted(caller.module, kind, path):
        return
    by_library = any(not name.startswith("pathlib") for name in caller.through)
    if trail.is_own(path) and not (is_never_a_dependency(path) or (by_library and is_the_machines(path, trail.folder))):
        trail.note(caller.module, kind, path)


def _opened(trail: Trail, caller: Caller, file: Any, _mode: Any, flags: int) -> None:
    if _is_importing(caller) or "linecache" in caller.through:
        return
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL):
        trail.note_written(_absolute(file))
        return
    if flags & os.O_RDWR:
        trail.databases.add(_absolute(file))
    _note_path(trail, caller, "file", _absolute(file))


def _connected(trail: Trail, caller: Caller, database: Any) -> None:
    if (name := os.fsdecode(database)).startswith("file:"):
        name = unquote(urlsplit(name).path)
    if name not in ("", ":memory:"):
        trail.has_query |= bool(caller.through)  # a library such as SQLAlchemy writes the queries
        for path in (_absolute(name), f"{_absolute(name)}-wal"):
            trail.databases.add(path)
            _note_path(trail, caller, "file", path)


def _removed(trail: Trail, _caller: Caller, path: Any, folder_descriptor: int) -> None:
    if folder_descriptor == NO_DESCRIPTOR:  # otherwise the path does not start from the current folder
        trail.note_written(_absolute(path))


def _moved(trail: Trail, _caller: Caller, source: Any, destination: Any, *_: Any) -> None:
    trail.note_written(_absolute(source))
    trail.note_written(_absolute(destination))


def _folder_made(trail: Trail, _caller: Caller, path: Any, *_: Any) -> None:
    if not os.path.exists(path):
        trail.folders_made.add(_absolute(path))


def _listed(trail: Trail, caller: Caller, folder: Any) -> None:
    # A glob is noted as its pattern, so that a file that does not match it changes nothing.
    if any(name.startswith(("importlib", "pkgutil", "glob")) for name in caller.through):
        return
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__file__") != caller.module:
        if frame.f_code.co_name in ("glob", "rglob"):
            return
        frame = frame.f_back
    _note_path(trail, caller, "listing", os.path.join(glob.escape(_absolute(folder or ".")), "*"))


def _globbed(trail: Trail, caller: Caller, folder: Any, pattern: Any) -> None:
    pattern = os.path.join(glob.escape(_absolute(folder or ".")), os.fsdecode(pattern))
    _note_path(trail, caller, "listing", os.path.normpath(pattern))


def _asked_after(trail: Trail, caller: Caller, asked: Any) -> None:
    if is_env_file(path := _absolute(asked)):
        _note_path(trail, caller, "file", path)
    elif not caller.through and not os.path.isdir(path):
        _note_path(trail, caller, "presence", path)


def _executed(trail: Trail, caller: Caller, code: CodeType) -> None:
    """Code that comes by another way than `import`, such as `runpy`."""
    if not (path := code.co_filename).endswith(".py") or path in trail.importers:
        return
    if trail.is_own(_absolute(path)) and os.path.isfile(path):
        note_module(trail, caller.module, path)


def _process_started(trail: Trail, caller: Caller, command: Any = ()) -> None:
    """What a child process reads cannot be seen, so the code is treated as a command target is."""
    if all(name.partition(".")[0] in PROCESS_MODULES for name in caller.through):
        words = [*map(os.fsdecode, command if isinstance(command, list | tuple) else [command])]
        with suppress(ValueError):
            words += [part for word in words[:3] if len(word) < 1000 for part in shlex.split(word)]
        note_child(trail, caller.module, map(_absolute, words))


def _variable_read(trail: Trail, caller: Caller, _environment: Any, key: Any) -> None:
    name = os.fsdecode(key)
    if ENVIRONMENT_MODULES.issuperset(caller.through):
        counts = caller.module not in trail.copiers or name in trail.words
    else:
        counts = name in trail.words or (MODEL_SETTING.search(name) is not None and not _is_one_of_many())
    if counts:
        trail.note(caller.module, "variable", name)


def _is_one_of_many() -> bool:
    """Whether a library reads the variable only because it reads them all, with `items` or `copy`."""
    return sys._getframe(4).f_code.co_name in ("__iter__", "copy")


def _environment_copied(trail: Trail, caller: Caller, _environment: Any) -> None:
    """Which of the copied variables get used cannot be seen, so those that the code names are taken."""
    if ENVIRONMENT_MODULES.issuperset(caller.through) and caller.module not in trail.copiers:
        trail.copiers.add(caller.module)
        for name in list(trail.words):
            trail.note(caller.module, "variable", name)


def _variable_set(_trail: Trail, caller: Caller, name: Any, value: Any) -> None:
    if not _is_importing(caller):
        note_assignment(os.fsdecode(name), os.fsdecode(value))


_HANDLERS: dict[str, Callable[..., None]] = {
    "open": _opened,
    "sqlite3.connect": _connected,
    "exec": _executed,
    "os.listdir": _listed,
    "os.scandir": _listed,
    "glob.glob/2": lambda trail, caller, pattern, _deep, folder, _fd: _globbed(trail, caller, folder, pattern),
    "pathlib.Path.glob": _globbed,
    "pathlib.Path.rglob": lambda trail, caller, folder, pattern: _globbed(trail, caller, folder, f"**/{pattern}"),
    "os.remove": _removed,
    "os.rename": _moved,
    "os.mkdir": _folder_made,
    "os.putenv": _variable_set,
    "subprocess.Popen": lambda trail, caller, _program, command, *_: _process_started(trail, caller, command),
    "os.system": _process_started,
    "os.fork": _process_started,
}
