"""Finds the home, which is the folder of all local state. It depends on the project, and not on the current folder."""

import os
from pathlib import Path

from eco_eval.errors import BadInput

HOME_NAME = ".eco_eval"

_by_name: dict[str, Path] = {}
"""The home of each ecosystem that this process has loaded."""
_in_use: Path | None = None
_is_kept = False
_started: set[Path] = set()


def home() -> Path:
    """ECO_EVAL_HOME, or else the home of the ecosystem that is being worked on."""
    if chosen := os.environ.get("ECO_EVAL_HOME"):
        return Path(chosen).expanduser().absolute()
    return _in_use or home_of(ecosystems_root())


def home_of(folder: Path) -> Path:
    """The nearest home at or above the folder or the current one, or else the place for a new one."""
    if found := existing_home(folder):
        return found
    # Without git, it goes where a later search from the ecosystem's folder will find it.
    stays_here = folder.is_relative_to(Path.cwd()) or "site-packages" in folder.parts
    place = git_root(folder) or (Path.cwd() if stays_here else folder)
    _started.add(place / HOME_NAME)
    return place / HOME_NAME


def existing_home(folder: Path) -> Path | None:
    """The nearest home that exists, at or above the folder, or else at or above the current one."""
    places = (folder, *folder.parents, Path.cwd(), *Path.cwd().parents)
    return next((place / HOME_NAME for place in places if os.path.isdir(place / HOME_NAME)), None)


def use_home_of(folder: Path, name: str) -> None:
    """From now on this process works in the home of that ecosystem."""
    global _in_use
    if not (_is_kept or os.environ.get("ECO_EVAL_HOME")):
        _in_use = _by_name[name] = home_of(folder)


def keep_home(folder: Path) -> None:
    """Stay in this home whatever is loaded later. A server needs that, since it works on several ecosystems at once."""
    global _in_use, _is_kept
    if not os.environ.get("ECO_EVAL_HOME"):
        if _is_kept and _in_use != folder:
            raise BadInput(f"These ecosystems have two histories, {_in_use} and {folder}. Choose with ECO_EVAL_HOME.")
        _in_use, _is_kept = folder, True


def use_home_named(name: str) -> None:
    """Work in the home that has this ecosystem's history, looking above and below the current folder."""
    global _in_use
    if not (_is_kept or os.environ.get("ECO_EVAL_HOME")):
        root = ecosystems_root()
        above = [place / HOME_NAME for place in (root, *root.parents)]
        nearby = [*above, *sorted(root.glob(f"*/{HOME_NAME}")), *sorted(root.glob(f"*/*/{HOME_NAME}"))]
        holding = (each for each in nearby if os.path.isdir(each / "store" / name))
        _in_use = _by_name.get(name) or next(holding, None) or home_of(root)


def started_homes() -> list[Path]:
    """The homes that were not there when this process first looked, and are now."""
    return sorted(each for each in _started if each.is_dir())


def git_root(folder: Path) -> Path | None:
    """The top of the checkout that holds the folder."""
    return next((place for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)


def ecosystems_root() -> Path:
    """The folder of ecosystem folders that Dagster and the dashboard serve."""
    return Path(os.environ.get("ECO_EVAL_ECOSYSTEMS") or ".").expanduser().resolve()
