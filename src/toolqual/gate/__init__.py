"""Paired statistics and the gate decision. Pure functions that return data; `results.explanation` writes the text."""
