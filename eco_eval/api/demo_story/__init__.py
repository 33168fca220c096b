"""Plays the demo in a folder and a home of its own. It deletes nothing, and touches no other ecosystem."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from eco_eval.api.demo_story.chapters import CHAPTERS, Chapter, DemoFolder
from eco_eval.api.releases import history
from eco_eval.api.scaffold import example_names, init
from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import CONFIG_FILE
from eco_eval.store.project import Project

MARKER = ".made-by-eco-eval-demo"
OWN_HOME = ".eco_eval"
# The demo must not write to a team's store or registry, and must not spend money on a judge.
IGNORED = ("ECO_EVAL_STORE", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "DAGSTER_HOME", "JUDGE_MODEL")


class Demo(msgspec.Struct):
    """The story, and where to look at what it left."""

    ecosystem: str
    """The support example's name in the store and the registry."""
    folder: str
    home: str
    ignored: list[str]
    """Variables that were set, and that the demo did not follow."""
    earlier: str | None
    """Where the previous demo's files went."""
    chapters: list[Chapter]


def demo(folder: str | Path = "eco-eval-demo", *, on_chapter: Callable[[Chapter], object] | None = None) -> Demo:
    """Lay out the examples in `folder` and play the story. It sets variables in `os.environ` while it runs."""
    chapters = []
    with open_workspace(Path(folder).expanduser()) as workspace:
        for play in CHAPTERS:
            chapters.append(play(workspace))
            if on_chapter:
                on_chapter(chapters[-1])
    earlier = str(workspace.earlier) if workspace.earlier else None
    return Demo(workspace.name, str(workspace.folder), str(workspace.home), workspace.ignored, earlier, chapters)


@contextmanager
def open_workspace(folder: Path) -> Iterator[DemoFolder]:
    """Fresh examples, under names that have no history in the home. Inside the block, the API uses that home."""
    _claim(folder)
    examples, chosen_home = example_names(), os.environ.get("ECO_EVAL_HOME")
    home = Path(chosen_home).expanduser() if chosen_home else folder / OWN_HOME
    _require_no_dashboard(home)
    ignored = [name for name in IGNORED if os.environ.get(name)]
    with FileLock(folder / ".lock"), _local_state(home):
        shared = chosen_home or any(path.parent.name not in examples for path in folder.glob(f"*/{CONFIG_FILE}"))
        earlier = _set_aside(folder, examples if shared else [*examples, OWN_HOME])
        prefix = _unused_prefix(examples) if shared else ""
        for example in examples:
            init(folder / example, example=example, name=prefix + example)
        yield DemoFolder(folder, home, f"{prefix}support", ignored, earlier)


def _claim(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / MARKER).exists() and any(folder.iterdir()):
            raise BadInput(f"{folder} has files that the demo did not make. Name a new folder: `eco-eval demo DIR`.")
        (folder / MARKER).touch()
    except OSError as error:
        raise BadInput(f"Cannot use {folder}: {error.strerror}. Name a new folder: `eco-eval demo DIR`.") from error


def _require_no_dashboard(home: Path) -> None:
    """Its sensors would evaluate the story's candidates too, and its databases must not be moved."""
    for path in home.glob(".up-*.lock"):
        try:
            FileLock(path, blocking=False).acquire().lock.release()
        except Timeout:
            raise BadInput(f"`eco-eval up` is running on {home}. Stop it, and then repeat the demo.") from None


@contextmanager
def _local_state(home: Path) -> Iterator[None]:
    before = {name: os.environ.pop(name) for name in ("ECO_EVAL_HOME", *IGNORED) if name in os.environ}
    os.environ["ECO_EVAL_HOME"] = str(home.absolute())
    try:
        yield
    finally:
        del os.environ["ECO_EVAL_HOME"]
        os.environ.update(before)


def _set_aside(folder: Path, names: list[str]) -> Path | None:
    """Moved rather than deleted, since someone may have worked in the previous demo's files."""
    if not (present := [name for name in names if (folder / name).exists()]):
        return None
    earlier = next(path for number in count(1) if not (path := folder / ".earlier" / str(number)).exists())
    earlier.mkdir(parents=True)
    for name in present:
        (folder / name).rename(earlier / name)
    return earlier


def _unused_prefix(examples: list[str]) -> str:
    prefixes = ("demo-" if number == 1 else f"demo{number}-" for number in count(1))
    return next(prefix for prefix in prefixes if not any(_is_used(prefix + example) for example in examples))


def _is_used(name: str) -> bool:
    """In the store, or in MLflow alone."""
    return bool(Project.here().store.keys(name) or history(name).warnings)
