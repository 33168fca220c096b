"""How other processes name, launch and ask about an ecosystem's runs. Dagster is not imported here."""

from collections.abc import Mapping
from typing import Any

from eco_eval.errors import CannotMeasure, EcoEvalError, ErrorRecord
from eco_eval.spec.ecosystem import identifier
from eco_eval.store import Store
from eco_eval.store.keys import Key

PARTITION_TAG = "dagster/partition"
PRIORITY_TAG = "dagster/priority"
BY_A_PERSON = {PRIORITY_TAG: "1"}
BACKLOG = {PRIORITY_TAG: "-1", "eco_eval/backlog": "true"}
"""The tags of a run that nobody is waiting for. Such runs go last, and dagster.yaml limits how many run at once."""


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


def error_of(store: Store, ecosystem: str, failed_run: str) -> EcoEvalError | None:
    """Why a run failed, as its step raised it. None if it refused a candidate or found a bad day: that is an answer."""
    errors = store.find(Key.JOB_ERRORS(ecosystem, failed_run), list[ErrorRecord])
    if errors is None:
        return CannotMeasure("The run was interrupted, or could not start. Dagster has its log. A new run resumes it.")
    return errors[0].error() if errors else None
