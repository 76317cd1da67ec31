"""Collectors that ask a real system what its state is."""
