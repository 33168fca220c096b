"""The Celery app that runs steps: `celery -A eco_eval.defs.worker worker`."""

import os

from dagster_celery.app import app

from eco_eval.defs.instance import BROKER
from eco_eval.secrets import read_secret

REDELIVER_SECONDS = int(os.environ.get("ECO_EVAL_REDELIVER_SECONDS") or 900)

app.conf.update(
    broker_url=read_secret(BROKER),
    result_backend=read_secret(BROKER),
    # A step does only what is left to do, so it is safe to hand a dead worker's step to another.
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    broker_transport_options={"visibility_timeout": REDELIVER_SECONDS, "unacked_restore_throttle": 1},
    # No worker holds on to a step while another is idle.
    worker_prefetch_multiplier=1,
    # Dagster keeps loaded definitions for a process's life. Each step gets a new one, forked with these imported.
    worker_max_tasks_per_child=1,
    imports=["eco_eval.defs.build", "dagster_aws.s3", "dagster_postgres", "scipy.special"],
)
