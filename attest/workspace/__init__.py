"""The use cases. Every face calls these, and decides nothing itself."""
