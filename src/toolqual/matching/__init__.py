"""Pure functions that compare tool call arguments with expected values."""
