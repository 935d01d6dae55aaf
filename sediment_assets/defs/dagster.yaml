# The Dagster instance. With no storage named, it keeps its runs in SQLite beside this file.
telemetry:
  enabled: false
nux:
  enabled: false
# Steps report through Dagster's events, so their output streams need no capture.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
