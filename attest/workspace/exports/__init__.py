"""Logged entries in other people's formats."""
