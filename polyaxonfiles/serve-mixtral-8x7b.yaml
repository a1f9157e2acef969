kind: operation
name: serve-mixtral-8x7b
description: >-
  Serves Mixtral-8x7B-Instruct-v0.1 behind the gateway, on two GPUs of 80 GB. Its weights take 93 GB:
  for cards of 40 or 48 GB, set `gpus` to 4.
tags: [toolqual, serving]
pathRef: serve-with-gateway.yaml

params:
  model: {value: mistralai/Mixtral-8x7B-Instruct-v0.1}
  gpus: {value: 2}
  cpus: {value: 8}
  memory: {value: 128Gi}
  context_length: {value: 32768}
  startup_limit: {value: 5400}

cache:
  disable: true
