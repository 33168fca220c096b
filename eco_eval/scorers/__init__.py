"""The scorers: those that are built in, and those that installed packages add."""

from pkgutil import resolve_name
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.spec.validation import suggest
from eco_eval.workers.interpreter import Interpreter

SCORERS = {
    "abstention": "eco_eval.scorers.abstention:Abstention",
    "categorical": "eco_eval.scorers.categorical:Categorical",
    "citation_resolves": "eco_eval.scorers.retrieval:CitationResolves",
    "contains": "eco_eval.scorers.text_search:Contains",
    "correctness": "eco_eval.scorers.correctness:Correctness",
    "extraction": "eco_eval.scorers.extraction:Extraction",
    "goal_reached": "eco_eval.scorers.rubric:GoalReached",
    "json_match": "eco_eval.scorers.json_output:JsonMatch",
    "json_schema": "eco_eval.scorers.json_output:JsonSchema",
    "mrr": "eco_eval.scorers.retrieval:ReciprocalRank",
    "ndcg": "eco_eval.scorers.retrieval:Ndcg",
    "numeric_tolerance": "eco_eval.scorers.numeric_tolerance:NumericTolerance",
    "preference": "eco_eval.scorers.rubric:Preference",
    "python": "eco_eval.scorers.python:PythonScorer",
    "ragas": "eco_eval.scorers.ragas:Ragas",
    "regex": "eco_eval.scorers.text_search:Regex",
    "retrieval_hit": "eco_eval.scorers.retrieval:RetrievalHit",
    "rubric": "eco_eval.scorers.rubric:Rubric",
    "set_recall": "eco_eval.scorers.categorical:SetRecall",
    "trajectory": "eco_eval.scorers.trajectory:Trajectory",
}
"""Each scorer by its name in the config. It is imported only when it is used, which keeps commands quick."""

ENTRY_POINTS = "eco_eval.scorers"
METRIC_KEYS = ("id", "gated", "field", "lower_is_better")
"""The keys of a package's metric that are not options of its function."""


def scorer_named(kind: str, options: dict[str, Any], interpreter: Interpreter) -> tuple[Any, dict[str, Any]]:
    """The scorer's class, and what to make it from.

    A package's scorer is a Python scorer under a short name. So it runs in the ecosystem's environment, needs nothing
    of eco_eval, and its code counts in the identity of its scores.
    """
    if kind in SCORERS:
        return resolve_name(SCORERS[kind]), options
    if not kind:
        raise BadInput(f"is required. {suggest(kind, SCORERS)}")
    if kind not in (packaged := packaged_scorers(interpreter)):
        where = f"A package that adds a scorer must be installed in the environment of {interpreter.path}."
        raise BadInput(f"unknown scorer {kind!r}. {suggest(kind, [*SCORERS, *packaged])} {where}")
    if len(functions := sorted(packaged[kind])) > 1:
        ways = " or ".join(f'`python: "{function}"`' for function in functions)
        raise BadInput(f"several packages add a scorer of this name. Remove one, or write {ways}.")
    own = {key: value for key, value in options.items() if key in METRIC_KEYS}
    further = {key: value for key, value in options.items() if key not in METRIC_KEYS}
    return resolve_name(SCORERS["python"]), own | {"python": functions[0], "options": further}


def packaged_scorers(interpreter: Interpreter) -> dict[str, set[str]]:
    """Each name that installed packages add, with the `module:function` of each. No package is imported."""
    from importlib.metadata import distributions

    found: dict[str, set[str]] = {}
    for package in distributions(path=interpreter.installation().paths):
        for entry in package.entry_points.select(group=ENTRY_POINTS):
            found.setdefault(entry.name, set()).add(entry.value.replace(" ", ""))
    return found
