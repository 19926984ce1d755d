telemetry:
  enabled: false
nux:
  enabled: false

# The assets print nothing, and capturing their output starts four more processes in each run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Runs take turns by a file lock. With a limit here, killed runs would fill the queue for good.
run_queue:
  max_concurrent_runs: -1
  dequeue_interval_seconds: 1

retention:
  sensor:
    purge_after_days:
      skipped: 1
