"""Charts and dashboard views for Polyaxon's UI."""
