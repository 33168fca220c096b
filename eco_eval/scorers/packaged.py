"""Scorers that installed packages add, through entry points in the group `eco_eval.scorers`.

Each is a function like any Python scorer. So its package belongs in the environment that runs the ecosystem's code,
and needs nothing of eco_eval.
"""

import inspect
import typing
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, create_model

from eco_eval.errors import BadInput
from eco_eval.golden.case import Case
from eco_eval.scorers.python import ARGUMENTS, PythonScorer
from eco_eval.spec.validation import validate_options
from eco_eval.workers.interpreter import Interpreter

GROUP = "eco_eval.scorers"
OWN_KEYS = ("id", "gated", "field", "lower_is_better")
"""The keys of a metric that are not options of its function."""
CHECKED_TYPES = {kind.__name__: kind for kind in (str, int, float, bool, list, dict)} | {
    name: getattr(typing, name) for name in ("Any", "Literal", "Optional", "Union", "List", "Dict")
}


class PackagedScorer(PythonScorer):
    """Its options are its function's further parameters, and are checked against their annotations."""

    package: str
    """The name and version of its package, which are part of its identity."""

    def prepare(self, folder: Path, cases: Sequence[Case]) -> None:
        parameters = self.prepared["function"].signature.parameters.values()
        named = (each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
        # Aliases, since a parameter may have a name that pydantic keeps for itself.
        options: dict[str, Any] = {
            f"option{place}": (_type_of(each), Field(... if each.default is each.empty else None, alias=each.name))
            for place, each in enumerate(named)
            if each.name not in ARGUMENTS
        }
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        config = ConfigDict(strict=True, extra="allow" if takes_any else "forbid")
        validate_options(create_model("Options", __config__=config, **options), self.options)
        super().prepare(folder, cases)


def packaged_scorers(interpreter: Interpreter) -> dict[str, dict[str, str]]:
    """For each scorer's name, the `module:function` that each package offers under it. No package is imported."""
    installed, found = interpreter.installation(), dict[str, dict[str, str]]()
    for package in distributions(path=installed.paths):
        for entry in package.entry_points.select(group=GROUP):
            name = package.name.lower().replace("-", "_").replace(".", "_")
            # The first copy on the path is the one that is imported.
            offers = found.setdefault(entry.name, {})
            offers.setdefault(f"{name} {installed.packages.get(name, package.version)}", entry.value.replace(" ", ""))
    return found


def packaged_options(offers: Mapping[str, str], written: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a `PackagedScorer`, from the metric as it is written."""
    if len(offers) > 1:
        ways = " or ".join(f'`python: "{function}"`' for function in offers.values())
        raise BadInput(f"{' and '.join(offers)} each add a scorer of this name. Remove one, or write {ways}.")
    ((package, function),) = offers.items()
    own = {key: value for key, value in written.items() if key in OWN_KEYS}
    options = {key: value for key, value in written.items() if key not in OWN_KEYS}
    return own | {"python": function, "package": package, "options": options}


def _type_of(parameter: inspect.Parameter) -> Any:
    """The worker sends an annotation as text. One that names a type of the package's own cannot be checked here."""
    try:
        return eval(parameter.annotation, {"__builtins__": {}}, CHECKED_TYPES)
    except (NameError, SyntaxError, TypeError):
        return Any
