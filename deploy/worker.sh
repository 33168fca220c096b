#!/bin/sh
# One worker, running one step at a time: a step makes its own calls concurrently. Arguments go to Celery.
exec celery --app eco_eval.defs.worker worker --concurrency 1 --loglevel INFO "$@"
