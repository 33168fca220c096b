"""Lends today's installed packages to a baseline's copy, in such a way that its `setup` cannot alter them."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from eco_eval.dependencies.files import is_within
from eco_eval.errors import BadInput
from eco_eval.workers.interpreter import Interpreter, python_in

LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "*requirements*.txt")


def layer_over(interpreter: Interpreter, folder: Path) -> Path:
    """Make an empty environment that sees the interpreter's packages and has its programs, and give its Python."""
    made = subprocess.run([interpreter.path, "-m", "venv", "--without-pip", folder], capture_output=True, text=True)
    if not (python := python_in(folder)):
        raise BadInput(f"{interpreter.path} could not make an environment for it: {made.stderr.strip()}")
    sites = [place for place in interpreter.installation().paths if place.endswith("-packages")]
    own_site = next(path for path in folder.glob("[Ll]ib/**/site-packages"))
    (own_site / "lent.pth").write_text("".join(f"import site; site.addsitedir({place!r})\n" for place in sites))
    for program in Path(interpreter.path).parent.iterdir():
        twin = Path(python).with_name(program.name)
        if program.is_file() and program.stat().st_size < 10_000 and not twin.exists():
            first_line, _, rest = program.read_bytes().partition(b"\n")
            if first_line.startswith(b"#!") and b"python" in first_line:
                twin.write_bytes(b"#!%s\n%s" % (os.fsencode(python), rest))
                shutil.copymode(program, twin)
    return Path(python)


def link_node_modules(folder: Path, root: Path, moved: Callable[[str], str]) -> None:
    """Each package by itself: `npm ci` then removes only links, and a workspace's own packages are the copy's."""
    Path(moved(str(folder))).mkdir()
    for entry in folder.iterdir():
        target, twin = str(entry.resolve()), Path(moved(str(entry)))
        if entry.name.startswith("@") and entry.is_dir():
            link_node_modules(entry, root, moved)
        elif entry.name not in (".cache", ".package-lock.json"):
            is_own = is_within(target, str(root)) and "node_modules" not in Path(target).parts
            try:
                twin.symlink_to(moved(target) if is_own else entry, entry.is_dir())
            except OSError as error:
                raise BadInput(
                    f"{folder} cannot be lent: {error.strerror}. On Windows, turn on Developer Mode."
                ) from None
