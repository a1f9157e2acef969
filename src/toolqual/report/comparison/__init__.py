"""Render a `Comparison` for the terminal, and as HTML, Markdown, JUnit XML and JSON."""
