"""Compare stored runs. Every output of `toolqual compare` is rendered from one `Comparison`."""
