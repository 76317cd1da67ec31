"""Ties an answer's sentences to their sources."""
