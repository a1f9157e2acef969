- name: get_current_weather
  description: Get the weather in one city right now. Not for general knowledge. Set the unit that the user asks for.
  parameters:
    type: object
    properties:
      location: {type: string, description: The city as the user wrote it}
      unit: {type: string, enum: [celsius, fahrenheit], default: celsius}
    required: [location]
- name: inspect_python_runtime
  description: Read which Python version and implementation the sandbox runs. Not for questions about the language.
  parameters: {type: object, properties: {}, additionalProperties: false}
