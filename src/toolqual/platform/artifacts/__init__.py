"""Move result directories to and from Polyaxon's artifact store."""

# Subdirectories of a run in the store.
OUTPUTS_DIRECTORY, EVENTS_DIRECTORY = "outputs", "events"
