"""Whom a verifier trusts, and the file that says so."""
