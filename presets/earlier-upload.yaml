# Starts the jobs in the upload directory of an earlier run. Substitute that run's UUID.
# A scheduled pipeline needs this, because Polyaxon passes no upload to its steps.
isPreset: true
params:
  folders:
    value: {dirs: [[UUID/uploads, "{{ globals.run_artifacts_path }}/uploads"]]}
    toInit: true
  uploaded: {value: true}
