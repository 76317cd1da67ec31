"""Readers of agents' traces. Each gives observable actions only, and never a prompt or a thought."""
