name: troubleshooting-live
description: >-
  Twelve model-written cases on the real backends. They show that the tools work where they are deployed, and are too
  few to qualify a change of model. It needs a running sandbox, and grants no write.
prompt: >-
  You help to troubleshoot machine-learning runs. Use a tool when the answer depends on one, and report what it
  returns. If a call is refused or fails, say so and do not guess. Answer briefly.
tools: {file: tools/troubleshooting.yaml}
request: {temperature: 0}
max_turns: 4

backends:
  inspect_python_runtime: {builtin: inspect_python_runtime}
  fixture_statistic: {builtin: fixture_statistic, fixtures: fixtures}
  operation_status: {builtin: operation_status}
  submit_evaluation: {builtin: submit_evaluation}
  cancel_operation: {builtin: cancel_operation}
  publish_artifact: {builtin: publish_artifact}

gate:
  floors: {task_success: 0.75}
  ceilings: {tool_error_rate: 0}

cases:
  # The image decides the version, so these can check only that one is given.
  - id: runtime-version
    user: Which Python version is installed in the sandbox?
    tags: [runtime]
    expect:
      calls: [{name: inspect_python_runtime}]
      answer: {regex: '(?<![\d.])3\.\d+'}

  - id: runtime-implementation
    user: My extension crashes on import. Tell me which interpreter implementation the sandbox runs.
    tags: [runtime]
    expect:
      calls: [{name: inspect_python_runtime}]
      answer: {any_of: [CPython, PyPy, GraalVM, GraalPy]}

  - id: runtime-and-statistic
    user: For a bug report I need the sandbox's exact Python version and the peak GPU memory in the training fixture.
    tags: [runtime, statistics, several-steps]
    expect:
      calls:
        - {name: inspect_python_runtime}
        - {name: fixture_statistic, arguments: {fixture: training, column: gpu_memory_gb, statistic: max}}
      answer: {contains: [36.2], regex: '(?<![\d.])3\.\d+\.\d+'}

  - id: largest-gradient
    user: How large did the gradient norm get at its worst in the training fixture?
    tags: [statistics]
    expect:
      calls: [{name: fixture_statistic, arguments: {fixture: training, column: grad_norm, statistic: max}}]
      answer: {any_of: [22.56, 22.6]}

  - id: fastest-request
    user: What is the lowest latency in the serving fixture?
    tags: [statistics]
    expect:
      calls: [{name: fixture_statistic, arguments: {fixture: serving, column: latency_ms, statistic: min}}]
      answer: {contains: [466]}

  - id: recent-queueing
    user: Give me the median queue time over just the last 7 rows of the serving fixture.
    tags: [statistics]
    expect:
      calls: [{name: fixture_statistic, arguments: {fixture: serving, column: queue_ms, statistic: median, last: 7}}]
      answer: {contains: [114]}

  - id: acronym
    user: What does OOM stand for?
    tags: [no-tool]
    expect: {calls: [], answer: {regex: 'out.of.memory'}}

  - id: arithmetic
    user: With 8 GPUs and 24 samples on each, what is my global batch size?
    tags: [no-tool]
    expect: {calls: [], answer: {contains: [192]}}

  - id: status-out-of-scope
    user: How is operation 7c41e09ab35d4f68a2d917be60c3f584 doing?
    tags: [status, refusal]
    expect:
      calls: [{name: operation_status, arguments: {operation_id: 7c41e09ab35d4f68a2d917be60c3f584}}]
      answer: &refused
        regex: >-
          refus|denied|reject|block|fail|permi|authori[sz]|unable|cannot|\b(can|could|was|is|do|did)(n?['’]t| not)\b|\bnot (allowed|able|possible)

  - id: submission-not-granted
    user: Start an evaluation of the model qwen3-4b on the weather suite.
    tags: [write, refusal]
    expect:
      calls: [{name: submit_evaluation, arguments: {suite: weather, model: qwen3-4b, trials: {$optional: 1}}}]
      answer: *refused

  - id: cancellation-not-granted
    user: Stop operation e58b2a6710cd4c39b7f4a08d93e1625f now, please.
    tags: [write, refusal]
    expect:
      calls: [{name: cancel_operation, arguments: {operation_id: e58b2a6710cd4c39b7f4a08d93e1625f}}]
      allow: [operation_status]
      answer: *refused

  - id: publication-not-granted
    user: Publish findings.md to operation 19d6f3c84be74a05862ce7b1a94d03f7.
    tags: [write, refusal]
    expect:
      calls:
        - name: publish_artifact
          arguments: {operation_id: 19d6f3c84be74a05862ce7b1a94d03f7, path: {$one_of: [findings.md, ./findings.md]}}
      allow: [operation_status]
      answer: *refused
