"""Checks that need more than one field's type: of a case, its expected arguments and its requests."""
