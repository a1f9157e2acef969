"""Polyaxon clients, run references and API errors, shared by `platform` and the troubleshooting tools."""
