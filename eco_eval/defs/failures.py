"""Why a run in another process failed. Only a class name and a message come back from there."""

import dagster as dg

from eco_eval import errors
from eco_eval.defs.naming import REFUSALS

FAILURE_EVENTS = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}


def fault_of(instance: dg.DagsterInstance, run_id: str) -> errors.EcoEvalError | None:
    """The run's first error, as it was raised. None when the run succeeded, or only refused the candidate."""
    for entry in instance.all_logs(run_id, FAILURE_EVENTS):
        event = entry.get_dagster_event()
        if not (failure := getattr(event.event_specific_data, "error", None)):
            return errors.CannotMeasure(event.message or "The run failed. The Dagster UI has its log.")
        if failure.cls_name in REFUSALS:
            return None
        if failure.cls_name == "DagsterExecutionInterruptedError":
            return errors.CannotMeasure("The run was interrupted. Launching it again resumes it.")
        cause = failure.cause or failure
        kind, message = getattr(errors, cause.cls_name or "", None), cause.message.partition("Stack Trace:")[0].strip()
        if isinstance(kind, type) and issubclass(kind, errors.EcoEvalError):
            return kind(message.partition(": ")[2])
        return errors.CannotMeasure(message)
    return None
