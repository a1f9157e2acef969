"""The steps of polyaxonfiles/qualify.yaml, which share state only through Polyaxon, and pipeline submission."""
