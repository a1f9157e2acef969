"""The Polyaxon integration. Importing Polyaxon takes two seconds, so callers import these modules lazily."""
