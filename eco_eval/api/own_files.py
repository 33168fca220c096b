"""Keeps a command's `--out` from replacing the ecosystem's config, cases or labels."""

from pathlib import Path

from eco_eval.errors import BadInput
from eco_eval.plan.candidate import measuring_files
from eco_eval.plan.plan import Plan


def refuse_own_file(plan: Plan, out: str | Path, what: str) -> None:
    """Raise `BadInput` if `out` is one of those files, or a link to one."""
    if Path(out).resolve() in {path.resolve() for path in measuring_files(plan.ecosystem, plan.settings)}:
        raise BadInput(f"{out} is one of {plan.name}'s own files. Write the {what} somewhere else.")
