- name: get_current_weather
  description: Get the current weather in one city.
  parameters:
    type: object
    properties:
      location: {type: string, description: The city}
      unit: {type: string, enum: [celsius, fahrenheit], default: celsius}
    required: [location]
    additionalProperties: false
- name: get_forecast
  description: Get the forecast for one city on one coming day. Temperatures are in Celsius.
  parameters:
    type: object
    properties:
      location: {type: string, description: The city}
      days_ahead: {type: integer, minimum: 1, maximum: 7, description: 1 is tomorrow}
    required: [location, days_ahead]
    additionalProperties: false
