"""The process that evaluates a copy of another commit. It writes a baseline file, or else why it could not."""

import sys
from pathlib import Path

from eco_eval.dependencies.imports import file_of
from eco_eval.errors import CannotMeasure, EcoEvalError
from eco_eval.gate.baseline_file import pack
from eco_eval.gate.evaluation import evaluate
from eco_eval.gate.evidence import Champion
from eco_eval.plan.compile import compile_plan
from eco_eval.results.archive import Archive
from eco_eval.run.runs import RunOptions
from eco_eval.spec.ecosystem import load_ecosystem
from eco_eval.store import open_store


def evaluate_copy(root: Path, copy: Path, folder: Path) -> bytes:
    # If the project is installed, its packages must still come from the copy.
    sys.path[:] = [str(copy / Path(each).relative_to(root)) if _is_in(each, root) else each for each in sys.path]
    sys.path[:0] = [str(copy / "src"), str(copy)]
    loaded_before = set(sys.modules)
    plan = compile_plan(load_ecosystem(folder))
    archive = Archive(open_store(), plan.name)
    decision = evaluate(plan, archive, Champion(), RunOptions())
    if not decision.scorecard or decision.gate.decision == "unmeasured":
        raise CannotMeasure(decision.headline)
    for name in sys.modules.keys() - loaded_before:
        if not name.startswith("eco_eval.") and _is_in(file := file_of(sys.modules[name]) or "", root):
            raise CannotMeasure(f"it imported today's {file}, so it would not be the older code. Use a baseline file.")
    return pack(archive, decision.scorecard)


def _is_in(path: str, root: Path) -> bool:
    """Whether it is the checkout's own, and no part of a virtual environment that lies in it."""
    place = Path(path)
    return place.is_relative_to(root) and not any(place.is_relative_to(each) for each in (sys.prefix, sys.base_prefix))


if __name__ == "__main__":
    *places, out = map(Path, sys.argv[1:])
    try:
        out.write_bytes(evaluate_copy(*places))
    except EcoEvalError as error:
        out.write_text(str(error))
        sys.exit(error.exit_code)
