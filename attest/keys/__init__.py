"""Private keys: where they are kept, and the one path for signing."""
