"""Verdicts as documents. Everything in one is somebody's text, and stays text."""
