"""Evaluates another git commit's code on today's cases, in a copy, so that the working tree is never touched."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.files.git import git
from eco_eval.files.text import read_text
from eco_eval.files.yaml_file import YamlFile
from eco_eval.plan.plan import Plan
from eco_eval.progress import track
from eco_eval.spec.ecosystem import CONFIG_FILE, MAX_CONFIG_BYTES
from eco_eval.store.homes import HOME_NAME, git_root

OF_THE_SYSTEM = ("version", "target", "serving")
HOW_IT_IS_CALLED = {"run_mode", "concurrency", "timeout", "max_cost", "max_error_rate", "simulator"}
NOT_COPIED = {HOME_NAME, "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox"}


def resolve_commit(plan: Plan, ref: str) -> str:
    if not git_root(plan.ecosystem.folder):
        raise BadInput(f"git:{ref}: {plan.ecosystem.folder} is not in a git checkout. Name a baseline file instead.")
    try:
        return git(plan.ecosystem.folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except BadInput as error:
        fix = "Fetch it first, as in `git fetch --depth 1 origin main`, and then use git:FETCH_HEAD."
        raise BadInput(f"git:{ref}: this checkout has no such commit. {fix} ({error})") from None


def evaluate_commit(plan: Plan, ref: str, commit: str) -> bytes:
    """Run that commit's code, and return its outputs as a baseline file. They are scored later, by today's metrics."""
    root = git_root(plan.ecosystem.folder)
    assert root is not None
    with tempfile.TemporaryDirectory(prefix="eco-eval-baseline-") as temporary, track(f"Evaluating git:{ref}"):
        scratch = Path(temporary).resolve()
        copy = scratch / root.name
        _export(root, commit, copy, scratch / "index")
        folder = copy / plan.ecosystem.folder.relative_to(root)
        (folder / CONFIG_FILE).write_text(json.dumps(_config(plan, folder, ref)))
        variables = {name: moved(value, root, copy) for name, value in os.environ.items()}
        variables |= {"ECO_EVAL_HOME": str(scratch / "home"), "ECO_EVAL_STORE": "", "PYTHONDONTWRITEBYTECODE": "1"}
        here = Path(moved(str(Path.cwd()), root, copy))
        command = [
            sys.executable,
            "-P",
            "-m",
            "eco_eval.gate.baseline_child",
            root,
            copy,
            folder,
            out := scratch / "out",
        ]
        done = subprocess.run(
            [*map(str, command)], env=os.environ | variables, cwd=here if here.is_dir() else copy, stdout=2
        )
        if done.returncode or not out.exists():
            why = out.read_text().replace(str(copy), ref) if out.exists() else f"it ended with code {done.returncode}"
            raise (BadInput if done.returncode == BadInput.exit_code else CannotMeasure)(
                f"The baseline git:{ref}: {why}"
            )
        return out.read_bytes()


def _export(root: Path, commit: str, copy: Path, index: Path) -> None:
    """Copy out the commit's files, and today's files that git ignores, such as a built index or .env."""
    git(root, "read-tree", commit, GIT_INDEX_FILE=str(index))
    git(root, "checkout-index", "--all", "--ignore-skip-worktree-bits", f"--prefix={copy}/", GIT_INDEX_FILE=str(index))
    ignored = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").split("\0")
    for name in filter(None, ignored):
        source, place = root / name, copy / name
        if NOT_COPIED & set(Path(name).parts) or not place.parent.is_dir() or os.path.lexists(place):
            continue
        if source.name == "node_modules" or (source / "pyvenv.cfg").exists() or (source / "conda-meta").exists():
            place.symlink_to(source)
        elif source.is_dir():
            shutil.copytree(source, place, symlinks=True, ignore=shutil.ignore_patterns(*NOT_COPIED))
        elif source.is_file():
            shutil.copy2(source, place)


def _config(plan: Plan, folder: Path, ref: str) -> dict[str, Any]:
    """That commit's system, with today's cases and today's way of calling it."""
    if not (folder / CONFIG_FILE).is_file():
        raise BadInput(f"git:{ref} has no {CONFIG_FILE} in this folder. Name a later commit, or leave --baseline out.")
    then = YamlFile(f"{ref}:{CONFIG_FILE}", read_text(folder / CONFIG_FILE, MAX_CONFIG_BYTES)).data
    if not isinstance(then, dict) or then.get("name") != plan.name:
        raise BadInput(f"At git:{ref} this folder is not the ecosystem {plan.name}. Name another commit.")
    today = plan.ecosystem.source.data
    is_a_service = plan.target.is_remote and "chat" not in today["target"]
    if (
        is_a_service
        and not plan.ecosystem.overrides
        and all(then.get(key) == today.get(key) for key in OF_THE_SYSTEM[1:])
    ):
        raise BadInput(
            f"git:{ref} would call the same service with the same config, and so compare it with itself. "
            "Use `eco-eval baseline DIR --out FILE` while the older service runs, and name that file."
        )
    evaluation = plan.settings.model_dump(mode="json", include=HOW_IT_IS_CALLED, exclude_unset=True) | {
        "golden_set": plan.ecosystem.locate(plan.settings.golden_set),
        "replicates": plan.settings.most_replicates,
        "metrics": [{"id": "answered", "scorer": "regex", "field": "*", "pattern": "."}],
    }
    system = {key: then[key] for key in OF_THE_SYSTEM if key in then}
    return {"name": plan.name, "inputs": plan.ecosystem.config.inputs, "evaluation": evaluation, **system}


def is_in_checkout(path: str | Path, root: Path) -> bool:
    """Whether the path is one of the checkout's own files, and not part of a virtual environment inside it."""
    place = Path(path)
    inner = (each for each in map(Path, (sys.prefix, sys.base_prefix)) if each.is_relative_to(root))
    return place.is_relative_to(root) and not any(map(place.is_relative_to, inner))


def moved(text: str, root: Path, copy: Path) -> str:
    """Point an absolute path, or a list of them, into the copy, wherever the copy has the same file or folder."""
    parts = text.split(os.pathsep)
    for index, part in enumerate(parts):
        if os.path.isabs(part) and is_in_checkout(place := Path(os.path.realpath(part)), root):
            twin = copy / place.relative_to(root)
            if twin.exists():  # a job's own files, such as credentials, have none
                parts[index] = str(twin)
    return os.pathsep.join(parts)
