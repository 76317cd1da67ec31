"""Records an agent's tool calls, from hooks or from Python."""
