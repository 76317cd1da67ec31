"""Serves one log to a team."""
