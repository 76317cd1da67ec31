"""The documents that attest hands out."""
