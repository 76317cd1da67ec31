"""Finds a quote in a text, Markdown, HTML or PDF document."""
