"""Creates a workspace, and manages its keys and trust."""
