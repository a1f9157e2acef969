kind: operation
name: serve-mistral-7b
description: Serves Mistral-7B-Instruct-v0.1 behind the gateway, on one GPU of 24 GB or more.
tags: [toolqual, serving]
pathRef: serve-with-gateway.yaml

params:
  model: {value: mistralai/Mistral-7B-Instruct-v0.1}
  gpus: {value: 1}
  memory: {value: 24Gi}
  context_length: {value: 8192}

cache:
  disable: true
