"""What is signed and logged."""
