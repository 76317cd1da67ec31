"""Sentences and quantities, in English and Chinese."""
