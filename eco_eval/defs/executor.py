"""Where a job's steps run."""

import os

import dagster as dg

from eco_eval.errors import BadInput
from eco_eval.secrets import read_secret

BROKER = "ECO_EVAL_BROKER_URL"


def on_workers() -> bool:
    """Whether ECO_EVAL_EXECUTOR asks for Celery."""
    choice = os.environ.get("ECO_EVAL_EXECUTOR") or "in_process"
    if choice not in ("in_process", "celery"):
        raise BadInput(f"ECO_EVAL_EXECUTOR is {choice!r}. Choose in_process or celery.")
    return choice == "celery"


def executor() -> dg.ExecutorDefinition:
    """In one process, since calls run concurrently inside a step; or on workers, with ECO_EVAL_EXECUTOR=celery."""
    if not on_workers():
        return dg.in_process_executor
    try:
        from dagster_celery import celery_executor
    except ImportError as error:
        raise BadInput("ECO_EVAL_EXECUTOR=celery needs the cluster extra: pip install '.[cluster]'.") from error
    read_secret(BROKER)
    # By name, so that the password in the URL is never stored with a run.
    return celery_executor.configured({"broker": {"env": BROKER}, "backend": {"env": BROKER}})
