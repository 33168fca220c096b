"""Asks git about a checkout, without changing anything in it."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from eco_eval.errors import BadInput
from eco_eval.store.project import git_root


def git(folder: Path, *arguments: str, **variables: str) -> str:
    """Run git and return its output. If it fails, raise `BadInput` with git's message."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, env=os.environ | variables, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise BadInput(f"git cannot be run: {error.strerror}. Install it.") from error
    if done.returncode:
        raise BadInput(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).rstrip("\n")


def commit_of(folder: Path) -> str | None:
    """The commit that is checked out, with `-dirty` after it if a tracked file was edited. None outside git."""
    with suppress(BadInput):
        if git_root(folder):
            is_edited = git(folder, "status", "--porcelain", "--untracked-files=no")
            return git(folder, "rev-parse", "HEAD") + ("-dirty" if is_edited else "")
    return None
