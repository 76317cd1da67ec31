"""Finds and opens a workspace's contract, trust, keys and log."""
