"""Finds a user's modules, from their source or as they are imported."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from eco_eval.dependencies.contents import contents
from eco_eval.dependencies.hooks import Watch, find_caller, note_module
from eco_eval.dependencies.trail import Trail


def modules_in(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The hash of each file in the folder that these modules import, directly or not. No code is run."""
    hashes: dict[str, str] = {}
    waiting = [path for name in names for path in _files_of(str(folder), name)]
    resolved: set[tuple[str, str]] = set()
    while waiting:
        if (path := waiting.pop()) not in hashes:
            hashes[path] = (source := contents().of(path)).digest
            for name in source.imports:
                root, dots = path, len(name) - len(name.lstrip("."))
                for _ in range(dots):
                    root = os.path.dirname(root)
                if (place := (root if dots else str(folder), name.lstrip("."))) not in resolved:
                    resolved.add(place)
                    waiting += _files_of(*place)
    return {os.path.relpath(path, folder): found for path, found in sorted(hashes.items())}


def _files_of(root: str, name: str) -> Iterator[str]:
    for part in filter(None, name.split(".")):
        root = os.path.join(root, part)
        yield from filter(os.path.isfile, (os.path.join(root, "__init__.py"), f"{root}.py"))


class WatchedLoader(SourceFileLoader):
    """Loads one of a user's modules, and puts it on the trail."""

    trail: Trail
    importer: str

    def get_code(self, fullname: str) -> CodeType:
        # The bytecode cache misses an edit that keeps a file's size within one second.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        note_module(self.trail, self.importer, self.path)
        forget_unwatched(self.trail, contents().of(self.path).imports)
        super().exec_module(module)


class WatchedFinder(MetaPathFinder):
    """Gives a `WatchedLoader` to each module that users' code imports, unless it is an installed package's."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if (trail := Watch.trail) is None or not (caller := find_caller(trail, sys._getframe(1))):
            return None
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if (
            spec
            and spec.origin
            and type(spec.loader) is SourceFileLoader
            and trail.is_own(os.path.abspath(spec.origin))
        ):
            spec.origin = os.path.abspath(spec.origin)
            spec.loader = loader = WatchedLoader(name, spec.origin)
            loader.trail, loader.importer = trail, caller.module
        elif caller.module and all(each.startswith("importlib") for each in caller.through):
            trail.note(caller.module, "package", name)
        return spec


def forget_unwatched(trail: Trail, names: Iterable[str]) -> None:
    """A module that a test or a notebook imported earlier did its reading unseen, so it has to be imported again."""
    packages = {name.partition(".")[0] for name in names} & sys.modules.keys()
    for package in packages - sys.stdlib_module_names:
        members = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
        files = [file for module in members if (file := file_of(module))]
        if files and trail.is_own(files[0]) and not any(map(_is_watched, members)):
            _forget({package})


def forget_watched() -> None:
    """Have users' modules imported anew."""
    # Whole packages go, since one without __init__.py has no loader of ours and yet holds on to its modules.
    _forget({name.partition(".")[0] for name, module in list(sys.modules.items()) if _is_watched(module)})


def file_of(module: object) -> str | None:
    # Read past __getattr__: lazy modules import on any attribute access.
    file = getattr(module, "__dict__", {}).get("__file__")
    return os.path.abspath(file) if isinstance(file, str) else None


def _is_watched(module: object) -> bool:
    return isinstance(getattr(module, "__dict__", {}).get("__loader__"), WatchedLoader)


def _forget(packages: set[str]) -> None:
    packages -= {"__main__", "eco_eval"}
    for name in list(sys.modules):
        if name.partition(".")[0] in packages:
            del sys.modules[name]
