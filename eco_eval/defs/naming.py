"""The names that Dagster knows an ecosystem by, and how a job is given its options. Dagster is not imported here."""

from collections.abc import Mapping
from typing import Any

from eco_eval.spec.ecosystem import identifier

PARTITION_TAG = "dagster/partition"
REFUSALS = ("Failure", "DagsterAssetCheckFailedError")
"""The errors that a job raises to refuse a candidate or report drift. Any other error means that it broke."""


def candidates_name(ecosystem: str) -> str:
    """The name of the dynamic partitions, whose keys are `<version>-<hash>`."""
    return f"{identifier(ecosystem)}_candidates"


def job_name(ecosystem: str, job: str) -> str:
    """`job` is `eval`, `promote`, and so on."""
    return f"{identifier(ecosystem)}_{job}"


def run_config(job: str, options: Mapping[str, object]) -> dict[str, Any]:
    """What commands, the dashboard and the sensor all launch a job with. Options that are None are left out."""
    given = {name: value for name, value in options.items() if value is not None}
    return {"resources": {f"eco_{job}_options": {"config": given}} if given else {}}
