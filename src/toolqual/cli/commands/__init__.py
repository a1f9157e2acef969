"""The commands, grouped by subject. `cli.main` lists them.

Each command imports its implementation inside its function, so that `--help` stays fast.
"""
