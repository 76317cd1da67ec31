"""Lays results out as terminal text, with one file for each kind: verdicts, entries, captures and evaluations."""
