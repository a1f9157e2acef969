# Starts the jobs in a copy of a directory from a bucket or volume. Substitute your own connection and directory.
isPreset: true
params:
  folders:
    connection: team-data
    value: {dirs: [suites]}
    toInit: true
  workdir: {value: /plx-context/artifacts/team-data/suites}
