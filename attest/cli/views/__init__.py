"""Verdicts and entries as terminal text."""
