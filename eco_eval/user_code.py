"""Loads `module:function` from an ecosystem's folder, so that the code on disk is the code that runs."""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager
from functools import reduce
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.secrets import redact

REFERENCE = r"^[\w.]+:[\w.]+$"

_lock = threading.RLock()
_active: dict[Path, bytes] = {}
"""The source files of the one folder whose modules are imported, as they were then."""
_active_folder: Path | None = None
_watched: dict[Path, dict[Path, tuple[int, int]]] = {}
"""For each folder, the time and size of its watched files."""
_moved_to: dict[Path, str] = {}


def source_files(folder: Path) -> Iterator[Path]:
    """The folder's own Python files, at any depth. Hidden folders and virtual environments are not its own."""
    visited = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        if "pyvenv.cfg" in files or "conda-meta" in folders or (real := os.path.realpath(root)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in ("node_modules", "__pycache__"))
        yield from (Path(root, name) for name in sorted(files) if name.endswith(".py"))


def load_function(folder: Path, reference: str) -> Callable[..., Any]:
    """Import `module:function`, looking in `folder` first and then among the installed packages."""
    module_name, _, attribute = reference.partition(":")
    with _lock:
        _activate(folder, module_name.partition(".")[0])
        try:
            with contained(folder):
                start = os.getcwd()
                function = reduce(getattr, attribute.split("."), importlib.import_module(module_name))
                if os.getcwd() != start:
                    _moved_to[folder] = os.getcwd()
        except (Exception, SystemExit) as error:
            raise BadInput(redact(f"cannot load {reference} from {folder}: {type(error).__name__}: {error}")) from error
    if not callable(function):
        raise BadInput(f"{reference} is a {type(function).__name__}, not a function")
    return function


def reload_on_change(folder: Path, watched: Iterable[Path]) -> None:
    """Have the folder's code imported anew when a watched file has changed, since a module keeps what it has read."""
    stamps = {path: (status.st_mtime_ns, status.st_size) for path in watched for status in [path.stat()]}
    with _lock:
        if stamps != _watched.get(folder, {}):
            _watched[folder] = stamps
            _forget(folder, [*source_files(folder), *stamps])


@contextmanager
def contained(folder: Path) -> Iterator[None]:
    """Runs the folder's code where importing it moved to, and then moves back, since the home may be relative.

    `os._exit(0)` in it would end a gate with the exit code for yes, so only its child processes may call that.
    """
    real_exit, process = os._exit, os.getpid()
    os._exit = lambda status: sys.exit(status) if os.getpid() == process else real_exit(status)
    try:
        with chdir(_moved_to.get(folder, os.curdir)):
            yield
    finally:
        os._exit = real_exit


class _FreshLoader(SourceFileLoader):
    """Skips the bytecode cache, which misses an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _activate(folder: Path, top_module: str) -> None:
    """Make `folder` the one on the import path: two ecosystems may each have an app.py."""
    global _active, _active_folder
    sources = {path: path.read_bytes() for path in source_files(folder)}
    if (folder, sources) != (_active_folder, _active):
        _forget(folder, [*_active, *sources])
        if str(_active_folder) in sys.path:
            sys.path.remove(str(_active_folder))
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()
        for parent in {str(path.parent) for path in sources}:
            sys.path_importer_cache[parent] = FileFinder(parent, (_FreshLoader, SOURCE_SUFFIXES), *_binary_loaders())
        _active, _active_folder = sources, folder
    own = folder / f"{top_module}.py"
    taken = sys.modules.get(top_module)
    if own in sources and taken and getattr(taken, "__file__", None) != str(own):
        raise BadInput(f"{own} has the name of a module that is already imported ({top_module}). Rename the file.")


def _binary_loaders() -> list[Any]:
    return [(importlib.machinery.ExtensionFileLoader, importlib.machinery.EXTENSION_SUFFIXES)]


def _forget(folder: Path, paths: Iterable[Path]) -> None:
    _moved_to.pop(folder, None)
    files = set(map(os.path.normpath, paths))
    stale = [name for name, module in list(sys.modules.items()) if _file_of(module) in files]
    # A package without __init__.py has no file, yet holds on to its stale modules.
    packages = {name.partition(".")[0] for name in stale} - {"__main__", "eco_eval"}
    for name in list(sys.modules):
        if name.partition(".")[0] in packages:
            del sys.modules[name]


def _file_of(module: object) -> str | None:
    # Read past __getattr__: lazy modules import on any attribute access.
    file = getattr(module, "__dict__", {}).get("__file__")
    return os.path.normpath(file) if isinstance(file, str) else None
