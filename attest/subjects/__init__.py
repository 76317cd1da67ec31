"""From what a user names to the digest that identifies it."""
