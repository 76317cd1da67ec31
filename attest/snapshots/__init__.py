"""Bulk content that statements name by digest."""
