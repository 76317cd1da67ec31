"""Lists and explains logged entries. It writes nothing."""
