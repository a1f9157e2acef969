"""Backends, which execute a call after the host has validated it."""
