"""Grades and compares many runs."""
