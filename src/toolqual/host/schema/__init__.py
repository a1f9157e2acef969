"""JSON Schema for tool arguments: `lint` checks a schema, and `validator` checks arguments against it."""
