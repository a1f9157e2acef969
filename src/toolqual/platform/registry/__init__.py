"""Baselines in Polyaxon's model registry, and components in its hub."""
