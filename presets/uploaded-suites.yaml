# Starts the jobs in the directory that -u or --upload-from uploaded, so that paths in their inputs are relative to it.
isPreset: true
params:
  uploaded: {value: true}
