"""Signs and logs new entries."""
