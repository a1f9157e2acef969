"""The command line: parses arguments, calls the library and sets the exit code."""
