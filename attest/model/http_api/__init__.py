"""What a server and its clients exchange."""
