"""Log inputs, metrics, charts and result files to a Polyaxon run."""
