"""Writes, countersigns and verifies receipts."""
