telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
  dequeue_use_threads: true
concurrency:
  runs:
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 2}
      - {key: eco_eval/backlog, limit: 2}
