"""Readers of documents, and the search for a quote in them."""
