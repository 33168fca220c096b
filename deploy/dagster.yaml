# Dagster's instance for several machines. Put it in the DAGSTER_HOME of the web server, the daemon and every worker.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

# Each run's shards already use the whole of a provider's rate limit.
concurrency:
  runs:
    max_concurrent_runs: 1

telemetry:
  enabled: false
