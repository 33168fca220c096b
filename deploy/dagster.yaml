# Dagster's instance for several machines. Put it in the DAGSTER_HOME of the web server, the daemon and every worker.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

run_queue:
  dequeue_interval_seconds: 1
  dequeue_use_threads: true

concurrency:
  runs:
    max_concurrent_runs: 3
    tag_concurrency_limits:
      # An evaluation's shards already use the whole of a provider's rate limit.
      - {key: eco_eval/job, value: eval, limit: 1}
      # These leave a place free, so that a person's run never waits behind a backfill.
      - {key: dagster/backfill, limit: 1}
      - {key: eco_eval/backlog, limit: 1}

# Fails a run that never starts, so that it gives up its place.
run_monitoring:
  enabled: true

telemetry:
  enabled: false
