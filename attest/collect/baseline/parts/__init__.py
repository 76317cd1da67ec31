"""Tells the part of a change that belongs to the tests from the part that belongs to the source. It runs nothing."""
