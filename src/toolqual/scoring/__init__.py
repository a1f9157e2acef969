"""Judge a conversation and aggregate trial results into metrics. Pure functions."""
