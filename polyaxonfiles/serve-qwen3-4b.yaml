kind: operation
name: serve-qwen3-4b
description: Serves Qwen3-4B-Instruct-2507 with its native tools, on one GPU of 16 GB or more.
tags: [toolqual, serving]
pathRef: ../components/serve.yaml

params:
  model: {value: Qwen/Qwen3-4B-Instruct-2507}
  tool_parser: {value: hermes}
  gpus: {value: 1}
  # The model's limit of 262,144 tokens would need 39 GB of KV cache.
  context_length: {value: 16384}

cache:
  disable: true
