"""A project's history: its home, which is the folder of all local state, and its store."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from eco_eval.store import Store, open_store

HOME_NAME = ".eco_eval"

_loaded: dict[str, Path] = {}
"""The folder of each ecosystem that this process has loaded, for the functions that take only a name."""
_missing: set[Path] = set()
"""The homes that did not exist when this process looked for them."""


@dataclass(frozen=True)
class Project:
    """Where one project keeps what it has measured. That depends on the project, and not on the current folder."""

    home: Path

    @classmethod
    def of(cls, folder: Path, name: str | None = None) -> Self:
        """ECO_EVAL_HOME, or the nearest home at or above the folder or the current one, or the place for a new one."""
        if name:
            _loaded[name] = folder
        if chosen := os.environ.get("ECO_EVAL_HOME"):
            return cls(Path(chosen).expanduser().absolute())
        if found := existing_home(folder):
            return cls(found)
        # Without git, it goes where a later search from the ecosystem's folder will find it.
        stays_here = folder.is_relative_to(Path.cwd()) or "site-packages" in folder.parts
        _missing.add(home := (git_root(folder) or (Path.cwd() if stays_here else folder)) / HOME_NAME)
        return cls(home)

    @classmethod
    def here(cls) -> Self:
        """For work that belongs to no ecosystem."""
        return cls.of(ecosystems_root())

    @classmethod
    def named(cls, name: str) -> Self:
        """The project that has this ecosystem's history, looking above and below the current folder."""
        root = ecosystems_root()
        if name in _loaded or os.environ.get("ECO_EVAL_HOME"):
            return cls.of(_loaded.get(name, root))
        above = [place / HOME_NAME for place in (root, *root.parents)]
        nearby = [*above, *sorted(root.glob(f"*/{HOME_NAME}")), *sorted(root.glob(f"*/*/{HOME_NAME}"))]
        return next((cls(home) for home in nearby if os.path.isdir(home / "store" / name)), None) or cls.of(root)

    @property
    def store_url(self) -> str:
        return os.environ.get("ECO_EVAL_STORE") or str(self.home / "store")

    @cached_property
    def store(self) -> Store:
        return open_store(self.store_url)

    @property
    def dagster_home(self) -> Path:
        return Path(os.environ.get("DAGSTER_HOME") or self.home / "dagster").expanduser().absolute()

    def log(self, name: str) -> Path:
        return self.home / "logs" / f"{name}.log"


def existing_home(folder: Path) -> Path | None:
    """The nearest home that exists, at or above the folder, or else at or above the current one."""
    places = (folder, *folder.parents, Path.cwd(), *Path.cwd().parents)
    return next((place / HOME_NAME for place in places if os.path.isdir(place / HOME_NAME)), None)


def started_homes() -> list[Path]:
    """The homes that were not there when this process first looked, and are now."""
    return sorted(each for each in _missing if each.is_dir())


def git_root(folder: Path) -> Path | None:
    """The top of the checkout that holds the folder."""
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)


def ecosystems_root() -> Path:
    """The folder of ecosystem folders that Dagster and the dashboard serve."""
    return Path(os.environ.get("ECO_EVAL_ECOSYSTEMS") or ".").expanduser().resolve()
