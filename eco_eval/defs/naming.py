"""The names and run tags that Dagster knows an ecosystem by. The REST API launches by them, without Dagster."""

from eco_eval.spec.ecosystem import identifier

RUN_TAG = "eco_eval/run"
REPLICATES_TAG = "eco_eval/replicates"
MAX_CASES_TAG = "eco_eval/max_cases"
RESCORE_TAG = "eco_eval/rescore"
AIM_TAG = "eco_eval/to"
OPTIMIZE_TAG = "eco_eval/optimize."
"""Followed by a key of the `optimize` block, which the tag overrides."""
OVERRIDE_TAG = "eco_eval/override"


def candidates_name(ecosystem: str) -> str:
    """Of the dynamic partitions, whose keys are `<version>-<hash>`."""
    return f"{identifier(ecosystem)}_candidates"


def job_name(ecosystem: str, job: str) -> str:
    """`job` is `eval`, `promote`, and so on."""
    return f"{identifier(ecosystem)}_{job}"


def progress_key(ecosystem: str, dagster_run: str) -> str:
    """Where a running job keeps its `Task`."""
    return f"{ecosystem}/jobs/{dagster_run}/progress.json"


def outcome_key(ecosystem: str, dagster_run: str) -> str:
    """Where a job leaves its result for whoever launched it."""
    return f"{ecosystem}/jobs/{dagster_run}/outcome.json"
