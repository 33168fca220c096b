"""The scorers: those that are built in, and those that installed packages add."""

from pkgutil import resolve_name
from typing import Any

from eco_eval.errors import BadInput
from eco_eval.spec.validation import suggest
from eco_eval.workers.interpreter import Interpreter

SCORERS = {
    "abstention": "eco_eval.scorers.abstention:Abstention",
    "categorical": "eco_eval.scorers.categorical:Categorical",
    "citation_resolves": "eco_eval.scorers.citation_resolves:CitationResolves",
    "contains": "eco_eval.scorers.text_search:Contains",
    "correctness": "eco_eval.scorers.correctness:Correctness",
    "extraction": "eco_eval.scorers.extraction:Extraction",
    "goal_reached": "eco_eval.scorers.rubric:GoalReached",
    "json_match": "eco_eval.scorers.json_match:JsonMatch",
    "json_schema": "eco_eval.scorers.json_schema:JsonSchema",
    "mrr": "eco_eval.scorers.retrieval:ReciprocalRank",
    "ndcg": "eco_eval.scorers.retrieval:Ndcg",
    "numeric_tolerance": "eco_eval.scorers.numeric_tolerance:NumericTolerance",
    "preference": "eco_eval.scorers.preference:Preference",
    "python": "eco_eval.scorers.python:PythonScorer",
    "ragas": "eco_eval.scorers.ragas:Ragas",
    "regex": "eco_eval.scorers.text_search:Regex",
    "retrieval_hit": "eco_eval.scorers.retrieval:RetrievalHit",
    "rubric": "eco_eval.scorers.rubric:Rubric",
    "set_recall": "eco_eval.scorers.categorical:SetRecall",
    "trajectory": "eco_eval.scorers.trajectory:Trajectory",
}
"""Each scorer by its name in the config. It is imported only when it is used, which keeps commands quick."""


def scorer_named(kind: str, options: dict[str, Any], interpreter: Interpreter) -> tuple[Any, dict[str, Any]]:
    """The scorer's class, and what to make it from. Packages are looked at only for a name that is not built in."""
    if kind in SCORERS:
        return resolve_name(SCORERS[kind]), options
    if not kind:
        raise BadInput(f"is required. {suggest(kind, SCORERS)}")
    from eco_eval.scorers.packaged import PackagedScorer, packaged_options, packaged_scorers

    if kind not in (packaged := packaged_scorers(interpreter)):
        where = f"A package that adds a scorer must be installed in the environment of {interpreter.path}."
        raise BadInput(f"unknown scorer {kind!r}. {suggest(kind, [*SCORERS, *packaged])} {where}")
    return PackagedScorer, packaged_options(packaged[kind], options)
