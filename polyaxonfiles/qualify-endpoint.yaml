kind: operation
name: qualify-endpoint
description: >-
  Qualifies a model at an existing endpoint, and starts no service. Give it `manifest`, `model` and `base_url`.
tags: [toolqual, pipeline]
pathRef: qualify.yaml

params:
  engine: {value: none}
  wait_limit: {value: 120}

cache:
  disable: true
