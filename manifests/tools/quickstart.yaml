- name: get_current_weather
  description: Get the current weather in one city.
  parameters:
    type: object
    properties:
      location: {type: string, description: The city}
      unit: {type: string, enum: [celsius, fahrenheit], default: celsius}
    required: [location]
- name: inspect_python_runtime
  description: Read the Python version and implementation of the sandbox.
  parameters: {type: object, properties: {}, additionalProperties: false}
