"""The process that evaluates a copy of another commit. It writes a baseline file, or else why it could not."""

import json
import os
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from eco_eval.dependencies.contents import contents
from eco_eval.dependencies.imports import file_of
from eco_eval.errors import CannotMeasure, EcoEvalError
from eco_eval.gate.baseline_commit import is_in_checkout, moved
from eco_eval.gate.baseline_file import pack
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.evidence import Champion
from eco_eval.plan.compile import compile_plan
from eco_eval.results.archive import Archive
from eco_eval.run.runs import RunOptions
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import open_store
from eco_eval.user_code import trail_of


def evaluate_copy(root: Path, copy: Path, folder: Path) -> bytes:
    _import_from_copy(root, copy)
    loaded_before = set(sys.modules)
    plan = compile_plan(load_ecosystem(folder))
    archive = Archive(open_store(), plan.name)
    decision = evaluate(plan, archive, Champion(), RunOptions())
    if not decision.scorecard or decision.gate.decision == "unmeasured":
        raise CannotMeasure(decision.headline)
    imported = (name for name in sys.modules.keys() - loaded_before if not name.startswith("eco_eval."))
    read, known = trail_of(plan.ecosystem.folder).files_read(), contents()
    changed = (file for file in read if known.of(file).digest != known.of(moved(file, root, copy)).digest)
    for file in (*(file_of(sys.modules[name]) or "" for name in imported), *changed):
        if is_in_checkout(file, root):
            raise CannotMeasure(f"it used today's {file}, so it would not be the older system. Use a baseline file.")
    return pack(archive, decision.scorecard)


def _import_from_copy(root: Path, copy: Path) -> None:
    """If the project is installed, its packages must still come from the copy, also in a process that it starts."""
    projects = [Path(moved(each, root, copy)) for each in _installed_from() if is_in_checkout(each, root)]
    first = [str(place) for project in (*projects, copy) for place in (project / "src", project)]
    sys.path[:] = [*first, *(moved(each, root, copy) for each in sys.path)]
    own = [each for each in sys.path if Path(each).is_relative_to(copy)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*own, os.environ.get("PYTHONPATH")]))


def _installed_from() -> Iterator[str]:
    """The folders that packages were installed from, as with `pip install ./backend`."""
    for distribution in metadata.distributions():
        url = urlsplit(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        if url.scheme == "file":
            yield os.path.realpath(unquote(url.path))


if __name__ == "__main__":
    *places, out = map(Path, sys.argv[1:])
    try:
        out.write_bytes(evaluate_copy(*places))
    except EcoEvalError as error:
        out.write_text(str(error))
        sys.exit(error.exit_code)
