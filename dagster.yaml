telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 2}
      - {key: eco_eval/backlog, limit: 2}
