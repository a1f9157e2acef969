kind: operation
name: qualify-nightly
description: >-
  Qualifies a deployment again every night, against the baseline that was last promoted. Give it the `manifest`,
  `model` and any `deployment` of that run, and `base_url` to test the live endpoint; without it, each run serves the model.
tags: [toolqual, pipeline]
pathRef: qualify.yaml

schedule:
  kind: cron
  # In UTC. Polyaxon does not substitute inputs here: for another time, patch it with a second file.
  cron: "0 3 * * *"
  # The next run is created only after the previous one has ended, with any status.
  dependsOnPast: true

cache:
  disable: true
