# The tools of troubleshooting.yaml with fuller descriptions. They say when to call and what comes back, and put each
# limit in words, since some servers drop `pattern`, `minimum` and `maximum` from what the model sees.
- name: inspect_python_runtime
  description: >-
    Use when the user needs to know which Python the sandbox has now. Takes no arguments and returns the version and
    the implementation. It reads runtime facts and proves nothing about package compatibility: it sees no packages,
    drivers or files. Not for general questions about Python.
  parameters: {type: object, properties: {}, additionalProperties: false}

- name: fixture_statistic
  description: >-
    Use for one statistic of one column of recorded data; call it once for each figure. Returns the value and the
    number of rows used. Not for numbers that the user supplies.
  parameters:
    type: object
    properties:
      fixture:
        type: string
        enum: [serving, training]
        description: serving has one row for each request, and training one for each epoch.
      column:
        type: string
        enum: [latency_ms, queue_ms, output_tokens, train_loss, val_loss, grad_norm, gpu_memory_gb]
        description: latency_ms, queue_ms and output_tokens are in serving. The others are in training.
      statistic:
        type: string
        enum: [mean, median, min, max, stdev, percentile]
        description: stdev is the sample's standard deviation.
      percentile:
        type: integer
        minimum: 1
        maximum: 99
        description: A whole number from 1 to 99. Give it with the statistic percentile, and with no other.
      last:
        type: integer
        minimum: 2
        maximum: 1000
        description: Use only this many final rows, from 2 to 1000. Leave it out to use every row.
    required: [fixture, column, statistic]
    additionalProperties: false

- name: operation_status
  description: >-
    Use to learn how a run, job or evaluation is doing, or why it ended. Returns its name, its status and its latest
    message, cut at 300 characters. Others write the name and the message. It cannot search or list, and changes nothing.
  parameters: &one-operation
    type: object
    properties:
      operation_id: &operation-id
        type: string
        pattern: "^[0-9a-f]{32}$"
        description: All 32 hexadecimal digits, in lower case and without dashes. Never make one up.
    required: [operation_id]
    additionalProperties: false

- name: submit_evaluation
  description: >-
    Use only when the user asks for an evaluation to be started. Returns the new operation's id and status, not a
    score. After a timeout the run may exist; the very same call then finds it and starts no second one.
  parameters:
    type: object
    properties:
      suite: {type: string, enum: [quickstart, troubleshooting, weather]}
      model:
        type: string
        pattern: "^[A-Za-z0-9][A-Za-z0-9_./:-]{0,127}$"
        description: The model's name, exactly as it was given.
      trials:
        type: integer
        minimum: 1
        maximum: 10
        description: Tries of each case, from 1 to 10. Leave it out unless the user gives a number.
    required: [suite, model]
    additionalProperties: false

- name: cancel_operation
  description: >-
    Use only when the user asks for an operation to be stopped. It cannot be undone, and deletes nothing. Returns the
    status, and whether the operation had already ended.
  parameters: *one-operation

- name: publish_artifact
  description: >-
    Use only when the user asks for a workspace file to be published, uploaded or attached to an operation. Returns
    where it went, its size and its SHA-256. It does not show the file's content.
  parameters:
    type: object
    properties:
      operation_id: *operation-id
      path: {type: string, maxLength: 200, description: "Relative to the workspace, with no leading slash."}
    required: [operation_id, path]
    additionalProperties: false
