"""Publishes, audits and witnesses a log."""
