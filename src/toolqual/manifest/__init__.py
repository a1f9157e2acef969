"""Load manifest files into validated suites. The entry point is `loader.load_suite`."""
