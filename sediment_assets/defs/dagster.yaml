# Written by sediment, which keeps this file in step with its settings. Delete this line to make the file your own.
# With no storage named, Dagster keeps its runs in SQLite beside this file.
telemetry:
  enabled: false
nux:
  enabled: false
# A run whose process was killed would otherwise hold its place in the queue for good.
run_monitoring:
  enabled: true
  max_runtime_seconds: 43200
retention:
  sensor:
    purge_after_days:
      skipped: 2
