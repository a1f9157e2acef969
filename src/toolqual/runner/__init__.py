"""Run a suite against an endpoint, and write each trial to a result directory."""
