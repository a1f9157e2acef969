"""The result directory: its schema, reading, writing, merging and rescoring. Nothing here calls a model."""
