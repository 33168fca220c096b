"""Loads `module:function` from an ecosystem's folder, so that the code on disk is the code that runs."""

import importlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager
from functools import cache, reduce
from importlib.machinery import PathFinder
from itertools import count
from pathlib import Path
from typing import Any

from eco_eval.dependencies import hooks
from eco_eval.dependencies.hooks import Watch
from eco_eval.dependencies.imports import WatchedFinder, file_of, forget_unwatched, forget_watched
from eco_eval.dependencies.trail import SCORERS, WATCH, Trail, undo_assignments
from eco_eval.errors import BadInput
from eco_eval.secrets import redact

REFERENCE = r"^[\w.]+:[\w.]+$"

_lock = threading.RLock()
_trails: dict[Path, Trail] = {}
_imported: Trail | None = None
"""The trail of the one folder whose modules are imported: two ecosystems may each have an app.py."""
_moved_to: dict[Path, str] = {}
_lent: dict[str, Callable[..., Any]] = {}


@contextmanager
def lent(function: Callable[..., Any]) -> Iterator[str]:
    """A reference that stands for a function which is loaded already, for the length of the block."""
    name = re.sub(r"\W", "", getattr(function, "__name__", "")) or "function"
    reference = next(each for number in count() if (each := f"given{number or ''}:{name}") not in _lent)
    _lent[reference] = function
    try:
        yield reference
    finally:
        del _lent[reference]


def load_function(folder: Path, reference: str, *, for_scoring: bool = False) -> Callable[..., Any]:
    """Import `module:function`, looking in `folder` first and then among the installed packages."""
    if reference in _lent:
        return _lent[reference]
    module_name, _, attribute = reference.partition(":")
    with _lock:
        Watch.trail = trail = _activate(folder, package := module_name.partition(".")[0])
        if for_scoring:
            trail.note(SCORERS, "package", package)
        else:
            trail.target_modules.update(module_name.split("."))
            if package != "eco_eval" and (spec := PathFinder.find_spec(package)):
                trail.packages.update(spec.submodule_search_locations or [str(spec.origin)])
        forget_unwatched(trail, [package])
        try:
            with contained(folder), Watch.loading(SCORERS if for_scoring else ""):
                start = os.getcwd()
                function = reduce(getattr, attribute.split("."), importlib.import_module(module_name))
                if os.getcwd() != start:
                    _moved_to[folder] = os.getcwd()
        except (Exception, SystemExit) as error:
            raise BadInput(redact(f"cannot load {reference} from {folder}: {type(error).__name__}: {error}")) from error
    if not callable(function):
        raise BadInput(f"{reference} is a {type(function).__name__}, not a function")
    return function


def trail_of(folder: Path) -> Trail:
    """What the folder's code has been seen to use."""
    return _trails.get(folder) or _trails.setdefault(folder, Trail(str(folder)))


def reload_on_change(folder: Path, watched: Iterable[str] = ()) -> None:
    """Have the folder's code imported anew if anything that it used has changed, since a module keeps what it read."""
    with _lock:
        if (trail := trail_of(folder)).is_mixed or trail.is_outdated():
            if trail is _imported:
                _unload()
            del _trails[folder]
        trail = trail_of(folder)
        for path in watched:
            trail.note(WATCH, "file", path)


@contextmanager
def contained(folder: Path) -> Iterator[None]:
    """Runs the folder's code under watch, in the directory that importing it moved to, and then moves back.

    `os._exit(0)` in it would end a gate with the exit code for yes, so only its child processes may call that.
    """
    real_exit, process = os._exit, os.getpid()
    os._exit = lambda status: sys.exit(status) if os.getpid() == process else real_exit(status)
    try:
        with chdir(_moved_to.get(folder, os.curdir)), Watch.calls(trail_of(folder)):
            yield
    finally:
        os._exit = real_exit


def _activate(folder: Path, package: str) -> Trail:
    """Make `folder` the one on the import path."""
    global _imported
    _start_watching()
    trail = trail_of(folder)
    if trail.is_outdated():
        trail.start_again()
        _unload()
    if trail is not _imported:
        _unload()
        sys.path.insert(0, str(folder))
        _imported = trail
    importlib.invalidate_caches()
    own, taken = folder / f"{package}.py", file_of(sys.modules.get(package))
    if package in sys.modules and own.is_file() and taken != str(own):
        raise BadInput(f"{own} has the name of a module that is already imported ({package}). Rename the file.")
    return trail


def _unload() -> None:
    global _imported
    if _imported:
        forget_watched()
        undo_assignments()
        _moved_to.pop(Path(_imported.folder), None)
        if _imported.folder in sys.path:
            sys.path.remove(_imported.folder)
        _imported = None


@cache
def _start_watching() -> None:
    hooks.install()
    sys.meta_path.insert(0, WatchedFinder())
