"""Strict YAML, with a line number for each error."""
