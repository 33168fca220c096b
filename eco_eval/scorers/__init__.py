"""The built-in scorers, one in each file."""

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
